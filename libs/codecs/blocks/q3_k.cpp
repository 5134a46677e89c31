// Q3_K: 16 groups of 16, each with a signed scale of 6 bits.
#include "codecs/blocks/block_codec.hpp"
#include "codecs/blocks/blocks.hpp"

namespace tbq::blocks {
namespace {

constexpr SplitMultiples<16> kMultiples = {{96, 4, 8}, {104, 2, 4}};

class Q3K final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  void store_multiples(const float* scales, const float* /*offsets*/,
                       uint8_t* block) const override {
    kMultiples.store(scales, block);
  }

  void load_multiples(const uint8_t* block, float* scales, float* /*offsets*/) const override {
    kMultiples.load(block, scales);
  }
};

}  // namespace

CodecPtr q3_k() {
  static constexpr Trial kTrials[] = {{-4.2F}, {3.1F}, {-5.5F}, {-3.8F}, {-4.6F},
                                      {-3.3F}, {3.9F}, {-2.7F}, {-4}};
  return std::make_shared<Q3K>(BlockType{
      .name = "q3_k",
      .codes = {256, 110, {32, 2, 32}, {0, 1, 32}},
      .groups = {16, 16, {8, 4}},
      .unit_at = 108,
      .search = {
          .trials = kTrials, .least_multiple = -32, .most_multiple = 31, .widest = {-3.1F}}});
}

}  // namespace tbq::blocks
