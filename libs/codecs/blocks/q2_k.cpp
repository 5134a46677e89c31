// Q2_K: 16 groups of 16, each with a scale and an offset of 4 bits.
#include "codecs/blocks/block_codec.hpp"
#include "codecs/blocks/blocks.hpp"

namespace tbq::blocks {
namespace {

class Q2K final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  void store_multiples(const float* scales, const float* offsets, uint8_t* block) const override {
    for (unsigned group = 0; group < 16; ++group) {
      block[group] = static_cast<uint8_t>(scales[group] + 16 * offsets[group]);
    }
  }

  void load_multiples(const uint8_t* block, float* scales, float* offsets) const override {
    for (unsigned group = 0; group < 16; ++group) {
      scales[group] = static_cast<float>(block[group] & 15);
      offsets[group] = static_cast<float>(block[group] >> 4);
    }
  }
};

}  // namespace

CodecPtr q2_k() {
  static constexpr Trial kTrials[] = {{0.3F, 0.2F},  {0, 0.4F},     {0.5F, 0},
                                      {0.2F, 0.3F},  {-0.2F, 0.6F}, {0, -0.2F},
                                      {0.6F, -0.3F}, {0.5F, 0.8F},  {-0.3F, 0}};
  return std::make_shared<Q2K>(
      BlockType{.name = "q2_k",
                .codes = {256, 84, {16, 2, 32}},
                .groups = {16, 16, {4}, true},
                .unit_at = 80,
                .offset_unit_at = 82,
                .search = {.trials = kTrials, .most_multiple = 15, .widest = {0, 0.15F}}});
}

}  // namespace tbq::blocks
