#include "formats/geometry.hpp"

#include <algorithm>

namespace tbq {

Geometry::Geometry(const Tensor& tensor)
    : tensor_(tensor), encoding_(tensor.encoding()), units_(tensor.count) {
  if (const FloatType* type = tensor.float_type()) {
    block_units_ = kBlockBytes / size_of(*type);
    return;
  }
  if (encoding_ == nullptr) {
    units_ = tensor.values.size;
    return;
  }
  const uint64_t all = std::max<uint64_t>(units_, 1);
  group_size_ = encoding_->group_size == 0 ? all : std::min(encoding_->group_size, all);
  // The fewest weights that end on a group and share no byte with what follows.
  uint64_t unit = group_size_ % 2 == 0 ? group_size_ : multiply_sizes(group_size_, 2);
  if (encoding_->packing == Packing::Rows) {
    unit = tensor.columns() * (encoding_->codebook.asymmetric ? codes_per_word() : 1);
  } else if (unit > kBlockWeights) {
    wide_ = units_ > kBlockWeights;
    unit = kBlockWeights;
  }
  block_units_ = std::max<uint64_t>(kBlockWeights / unit, 1) * unit;
}

Block Geometry::block(uint64_t index) const {
  const uint64_t first = index * block_units_;
  const uint64_t end = std::min(first + block_units_, units_);
  return {first, end - first, tensor_.values.part(value_bytes(first), value_bytes(end)),
          tensor_.scales.part(scale_bytes(first), scale_bytes(end)),
          tensor_.zero_points.part(zero_point_bytes(first), zero_point_bytes(end))};
}

uint64_t Geometry::value_bytes(uint64_t units) const {
  if (const FloatType* type = tensor_.float_type()) return multiply_sizes(units, size_of(*type));
  if (encoding_ == nullptr) return units;
  if (encoding_->packing == Packing::Flat) return ceil_div(units, 8 / encoding_->codebook.bits);
  const uint64_t columns = tensor_.columns();
  return multiply_sizes(units / columns, ceil_div(columns, codes_per_word()) * 4);
}

uint64_t Geometry::scale_bytes(uint64_t units) const {
  if (encoding_ == nullptr) return 0;
  return multiply_sizes(groups_before(units), size_of(encoding_->codebook.scale_type));
}

uint64_t Geometry::zero_point_bytes(uint64_t units) const {
  if (encoding_ == nullptr || !encoding_->codebook.asymmetric) return 0;
  if (encoding_->packing == Packing::Flat) return groups_before(units);
  const uint64_t columns = tensor_.columns();
  return multiply_sizes(ceil_div(units / columns, codes_per_word()), groups_before(columns) * 4);
}

void measure_extents(Tensor& tensor) {
  if (std::holds_alternative<Opaque>(tensor.storage)) return;
  const Geometry geometry(tensor);
  tensor.values.size = geometry.value_bytes(tensor.count);
  tensor.scales.size = geometry.scale_bytes(tensor.count);
  tensor.zero_points.size = geometry.zero_point_bytes(tensor.count);
}

}  // namespace tbq
