// Between a block's codes and grids in memory, and its bytes in a file.
#pragma once

#include "engine/piece.hpp"
#include "kernels/quantize.hpp"

namespace tbq {

class BlockCodec {
 public:
  // The tensor is quantized, and outlives the codec.
  explicit BlockCodec(const Tensor& tensor);

  // For narrow groups: chooses the grids and stores the codes. False on a weight that has none.
  bool quantize(Weights weights, Method method, MutableBytes scratch, std::span<Grid> grids,
                MutableBytes stored) const;
  // For wide groups, which are never padded.
  void store_codes(Bytes codes, MutableBytes stored) const;
  void store_scales(std::span<const Grid> grids, MutableBytes stored) const;
  void store_zero_points(std::span<const Grid> grids, MutableBytes stored) const;

  void load_codes(Bytes stored, MutableBytes codes) const;
  void load_grids(Bytes scales, Bytes zero_points, std::span<Grid> grids) const;

 private:
  // Calls visit(first code, count, first byte) for each stretch without padding.
  template <class Visit>
  void for_each_stretch(size_t codes, const Visit& visit) const;
  // Which bit a block's zero-point starts at.
  size_t zero_point_bit(size_t group) const;

  const Tensor& tensor_;
  const Encoding& encoding_;
  size_t per_word_;
  size_t groups_per_row_;
  size_t padded_row_bytes_ = 0;  // 0 where codes run on without padding.
};

}  // namespace tbq
