// Q4_K and Q5_K: 8 groups of 32, each with a scale and an offset of 6 bits.
#include "codecs/blocks/block_codec.hpp"
#include "codecs/blocks/blocks.hpp"

namespace tbq::blocks {
namespace {

// The first four scales lie in bytes 4 to 7, and their offsets in 8 to 11. The others have their
// high bits on top of those, and share bytes 12 to 15 for their low ones.
class Q4K final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  void store_multiples(const float* scales, const float* offsets, uint8_t* block) const override {
    for (unsigned group = 0; group < 4; ++group) {
      const auto late_scale = static_cast<int>(scales[group + 4]);
      const auto late_offset = static_cast<int>(offsets[group + 4]);
      block[4 + group] =
          static_cast<uint8_t>(static_cast<int>(scales[group]) | late_scale >> 4 << 6);
      block[8 + group] =
          static_cast<uint8_t>(static_cast<int>(offsets[group]) | late_offset >> 4 << 6);
      block[12 + group] = static_cast<uint8_t>((late_scale & 15) | late_offset << 4);
    }
  }

  void load_multiples(const uint8_t* block, float* scales, float* offsets) const override {
    for (unsigned group = 0; group < 4; ++group) {
      scales[group] = static_cast<float>(block[4 + group] & 63);
      offsets[group] = static_cast<float>(block[8 + group] & 63);
      scales[group + 4] = static_cast<float>((block[12 + group] & 15) | block[4 + group] >> 6 << 4);
      offsets[group + 4] = static_cast<float>(block[12 + group] >> 4 | block[8 + group] >> 6 << 4);
    }
  }
};

}  // namespace

CodecPtr q4_k() {
  static constexpr Trial kTrials[] = {
      {0.15F, 0.15F}, {0.3F, -0.3F},    {-0.15F, 0.3F}, {0.15F, -0.9F},  {0.15F, -0.15F},
      {-0.9F, -0.9F}, {-0.15F, -0.75F}, {-0.15F, 0},    {-0.9F, -0.15F}, {0.6F, 0.15F},
      {-0.15F, 0.6F}, {0.3F, 0.45F},    {-0.9F, 0.3F}};
  return std::make_shared<Q4K>(BlockType{
      .name = "q4_k",
      .codes = {256, 144, {16, 4, 32}},
      .groups = {32, 8, {16}, true},
      .offset_unit_at = 2,
      .search = {.trials = kTrials, .evenness = 6, .most_multiple = 63, .widest = {-0.2F, -0.6F}}});
}

CodecPtr q5_k() {
  static constexpr Trial kTrials[] = {{0.15F, 0.15F},   {0.15F, -0.9F}, {0.45F, -0.15F},
                                      {-0.15F, 0.45F},  {-0.9F, -0.9F}, {-1.05F, 0},
                                      {-0.15F, -0.15F}, {0.3F, -1.2F},  {-0.15F, -0.75F},
                                      {-0.75F, -1.2F},  {-1.2F, -0.75F}};
  return std::make_shared<Q4K>(BlockType{
      .name = "q5_k",
      .codes = {256, 176, {48, 4, 32}, {16, 1, 32}},
      .groups = {32, 8, {32}, true},
      .offset_unit_at = 2,
      .search = {.trials = kTrials, .evenness = 6, .most_multiple = 63, .widest = {-0.9F, -0.9F}}});
}

}  // namespace tbq::blocks
