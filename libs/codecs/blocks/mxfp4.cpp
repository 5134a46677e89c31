// MXFP4: 32 floats of 4 bits, here doubled to integers, with a power of two as their scale.
#include "codecs/blocks/block_codec.hpp"
#include "codecs/blocks/blocks.hpp"

namespace tbq::blocks {
namespace {

constexpr std::array<int8_t, 16> kDoubledValues = {0, 1,  2,  3,  4,  6,  8,  12,
                                                   0, -1, -2, -3, -4, -6, -8, -12};

// 2 to the power of (byte - 128), of which the two least are subnormal.
float unit_of(uint32_t byte) {
  return std::bit_cast<float>(byte < 2 ? 0x200000U << byte : (byte - 1) << 23);
}

class Mxfp4 final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  void closed_form(Weights weights, const PerGroup& lows, const PerGroup& highs,
                   TileScales& out) const override {
    for (size_t block = 0; block < weights.size() / 32; ++block) {
      const float peak = std::max(std::abs(lows[block]), std::abs(highs[block]));
      const auto bits = std::bit_cast<uint32_t>(peak);
      int exponent = static_cast<int>(bits >> 23) - 127;
      // The reference rounds the logarithm to FP32 first, which can carry it up to an integer.
      if ((bits & 0x7FFF00) == 0x7FFF00) {
        exponent = static_cast<int>(std::floor(static_cast<float>(std::log2(double{peak}))));
      }
      out.unit[block] = unit_of(static_cast<uint32_t>(std::max(exponent + 125, 0)));
    }
  }

  void store_units(const TileScales& scales, MutableBytes blocks) const override {
    for (size_t block = 0; block < blocks.size() / 17; ++block) {
      const auto bits = std::bit_cast<uint32_t>(scales.unit[block]);
      blocks[17 * block] = static_cast<uint8_t>(bits >> 23 == 0 ? bits >> 22 : (bits >> 23) + 1);
    }
  }

  void load_units(Bytes blocks, TileScales& scales) const override {
    for (size_t block = 0; block < blocks.size() / 17; ++block) {
      scales.unit[block] = unit_of(blocks[17 * block]);
    }
  }
};

}  // namespace

CodecPtr mxfp4() {
  return std::make_shared<Mxfp4>(BlockType{.name = "mxfp4",
                                           .codes = {32, 17, {1, 4, 16}},
                                           .groups = {32, 1, {.table = &kDoubledValues}},
                                           .has_closed_form = true});
}

}  // namespace tbq::blocks
