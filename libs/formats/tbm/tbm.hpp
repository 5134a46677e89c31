// The Tensorbit container: blobs, a JSON index, and the index's length. See docs/format.md.
#pragma once

#include "formats/container.hpp"
#include "formats/index.hpp"

namespace tbq {

// Codes, scales and zero-points follow each other from `offset`. Returns where they end.
inline uint64_t place_weights(Tensor& tensor, uint64_t offset) {
  for (Extent* part : {&tensor.values, &tensor.scales, &tensor.zero_points}) {
    part->offset = offset;
    offset = part->end();
  }
  return offset;
}

class Tbm final : public Container {
 public:
  explicit Tbm(const InputFile& file);

  const Model& model() const override { return model_; }
  Layout lay_out(std::span<const Storage> storages,
                 const std::optional<RecipeRecord>& recipe) const override;

 private:
  static constexpr const char* kRecordKey = "tb_quant";
  static constexpr const char* kChecksumKey = "xxh3";
  static constexpr uint64_t kRecordVersion = 1;

  Model model_;
  Tbm(const InputFile& file, uint64_t index_offset);

  Index index_;
};

}  // namespace tbq
