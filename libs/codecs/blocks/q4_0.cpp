// Q4_0 and Q5_0: 32 weights with one signed scale.
#include <algorithm>

#include "codecs/blocks/block_codec.hpp"
#include "codecs/blocks/blocks.hpp"

namespace tbq::blocks {
namespace {

class Centred final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  // The first weight of greatest magnitude takes the lowest level.
  void closed_form(Weights weights, const PerGroup& lows, const PerGroup& highs,
                   TileScales& out) const override {
    const float per_level = 1 / type().groups.levels.lowest();  // Exact, for a power of two.
    const size_t blocks = weights.size() / 32;
    unsigned ties = 0;
    for (size_t block = 0; block < blocks; ++block) {
      const float low = lows[block];
      const float high = highs[block];
      out.unit[block] = (high > -low ? high : low) * per_level;
      ties += high == -low ? 1 : 0;
    }
    for (size_t block = 0; ties > 0 && block < blocks; ++block) {
      const float size = highs[block];
      if (size != -lows[block]) continue;
      const float first = *std::ranges::find(weights.subspan(32 * block), size,
                                             [](float weight) { return std::abs(weight); });
      out.unit[block] = (size == 0 ? 0 : first) * per_level;
    }
  }
};

}  // namespace

CodecPtr q4_0() {
  static constexpr Trial kTrials[] = {{-8.1F}, {-7.1F}, {-8.7F}, {6}, {-7.8F}, {-10}, {-8.4F}};
  return std::make_shared<Centred>(BlockType{.name = "q4_0",
                                             .codes = {32, 18, {2, 4, 16}},
                                             .groups = {32, 1, {16, 8}},
                                             .search = {kTrials},
                                             .has_closed_form = true});
}

CodecPtr q5_0() {
  static constexpr Trial kTrials[] = {{-16}, {-15}, {-14}, {-16.5F}, {-12.9F}, {-12.1F}, {-17.8F}};
  return std::make_shared<Centred>(BlockType{.name = "q5_0",
                                             .codes = {32, 22, {6, 4, 16}, {2, 1, 1}},
                                             .groups = {32, 1, {32, 16}},
                                             .search = {kTrials},
                                             .has_closed_form = true});
}

}  // namespace tbq::blocks
