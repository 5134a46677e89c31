// Where each weight's code, scale and zero-point lie, and how a tensor divides into blocks.
// A block is the unit of work and of checksums, so it follows from the index entry alone.
#pragma once

#include "formats/model.hpp"

namespace tbq {

inline constexpr uint64_t kBlockWeights = 65536;
inline constexpr uint64_t kBlockBytes = 256 * kKiB;
// A block of a row-packed tensor holds whole rows.
inline constexpr uint64_t kWidestPackedRow = kBlockWeights;

struct Block {
  uint64_t first = 0;  // In weights; in bytes for opaque data.
  uint64_t count = 0;
  Extent values;
  Extent scales;  // Of the groups that start in the block, as are the zero-points.
  Extent zero_points;
};

class Geometry {
 public:
  // The tensor must outlive this.
  explicit Geometry(const Tensor& tensor);

  uint64_t blocks() const { return ceil_div(units_, block_units_); }
  Block block(uint64_t index) const;

  // For quantized tensors only.
  uint64_t group_size() const { return group_size_; }
  uint64_t groups_before(uint64_t weight) const { return ceil_div(weight, group_size_); }
  // Wide groups straddle blocks, so their grids must be known before any block is encoded.
  bool has_wide_groups() const { return wide_; }
  uint64_t codes_per_word() const { return 32 / encoding_->codebook.bits; }

  // The bytes that the first `units` weights take.
  uint64_t value_bytes(uint64_t units) const;
  uint64_t scale_bytes(uint64_t units) const;
  uint64_t zero_point_bytes(uint64_t units) const;

 private:
  const Tensor& tensor_;
  const Encoding* encoding_;
  uint64_t units_;
  uint64_t block_units_ = kBlockBytes;
  uint64_t group_size_ = 1;
  bool wide_ = false;
};

// Sets the sizes of values, scales and zero-points from the count, shape and storage.
void measure_extents(Tensor& tensor);

}  // namespace tbq
