#pragma once

#include "codecs/blocks/block_codec.hpp"

namespace tbq {

// A type whose groups have signed multiples of 6 bits, raised by 32 and split over two fields.
template <unsigned kGroups, Field kLow, Field kHigh>
class SplitMultiples final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  void store_multiples(const float* scales, const float* /*offsets*/,
                       uint8_t* block) const override {
#pragma GCC unroll 16
    for (unsigned group = 0; group < kGroups; ++group) {
      const auto raised = static_cast<unsigned>(static_cast<int>(scales[group]) + 32);
      kLow.put(block, group, raised);
      kHigh.put(block, group, raised >> 4);
    }
  }

  void load_multiples(const uint8_t* block, float* scales, float* /*offsets*/) const override {
#pragma GCC unroll 16
    for (unsigned group = 0; group < kGroups; ++group) {
      scales[group] =
          static_cast<float>(kLow.get(block, group) + 16 * kHigh.get(block, group)) - 32;
    }
  }
};

}  // namespace tbq
