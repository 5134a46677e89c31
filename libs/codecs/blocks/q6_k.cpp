// Q6_K: 16 groups of 16, each with a signed byte as its scale.
#include "codecs/blocks/block_codec.hpp"
#include "codecs/blocks/blocks.hpp"

namespace tbq::blocks {
namespace {

constexpr unsigned kMultiplesAt = 192;

class Q6K final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  void store_multiples(const float* scales, const float* /*offsets*/,
                       uint8_t* block) const override {
    for (unsigned group = 0; group < 16; ++group) {
      block[kMultiplesAt + group] = static_cast<uint8_t>(static_cast<int>(scales[group]));
    }
  }

  void load_multiples(const uint8_t* block, float* scales, float* /*offsets*/) const override {
    for (unsigned group = 0; group < 16; ++group) {
      scales[group] = static_cast<int8_t>(block[kMultiplesAt + group]);
    }
  }
};

}  // namespace

CodecPtr q6_k() {
  static constexpr Trial kTrials[] = {{-31.95F}, {-31.05F}, {-30},    {29},
                                      {-27},     {-28.05F}, {-25.95F}};
  return std::make_shared<Q6K>(BlockType{
      .name = "q6_k",
      .codes = {256, 210, {0, 4, 64}, {128, 2, 32}},
      .groups = {16, 16, {64, 32}},
      .unit_at = 208,
      .search = {
          .trials = kTrials, .least_multiple = -128, .most_multiple = 127, .widest = {-28}}});
}

}  // namespace tbq::blocks
