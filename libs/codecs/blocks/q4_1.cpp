// Q4_1 and Q5_1: 32 weights with a scale and the value of code 0.
#include <algorithm>

#include "codecs/blocks/block_codec.hpp"
#include "codecs/blocks/blocks.hpp"

namespace tbq::blocks {
namespace {

class Shifted final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  void closed_form(Weights weights, const PerGroup& lows, const PerGroup& highs,
                   TileScales& out) const override {
    const float steps = type().groups.levels.highest();
    for (size_t block = 0; block < weights.size() / 32; ++block) {
      // A least weight of zero has the sign of the first zero.
      const float low =
          lows[block] != 0 ? lows[block] : *std::ranges::find(weights.subspan(32 * block), 0.0F);
      out.unit[block] = std::abs(highs[block] - low) / steps;
      out.offset_unit[block] = -low;
    }
  }
};

}  // namespace

CodecPtr q4_1() {
  static constexpr Trial kTrials[] = {{0.15F, 0.15F},   {-0.9F, 0.15F},   {0.3F, -0.15F},
                                      {-0.15F, 0.3F},   {-0.9F, -0.9F},   {-0.9F, -0.15F},
                                      {-0.15F, -0.15F}, {-0.15F, -0.75F}, {-0.15F, 0.6F},
                                      {0.6F, 0},        {0.3F, 0.45F}};
  return std::make_shared<Shifted>(BlockType{.name = "q4_1",
                                             .codes = {32, 20, {4, 4, 16}},
                                             .groups = {32, 1, {16}, true},
                                             .offset_unit_at = 2,
                                             .search = {kTrials},
                                             .has_closed_form = true});
}

CodecPtr q5_1() {
  static constexpr Trial kTrials[] = {{0, 0},          {0, -0.9F},     {-0.9F, -0.9F},
                                      {-0.15F, 0.3F},  {0.3F, -0.15F}, {-0.9F, -0.15F},
                                      {-0.75F, -1.2F}, {-1.2F, -0.9F}, {-0.15F, -0.75F},
                                      {0.3F, 0.3F},    {-0.3F, -0.3F}};
  return std::make_shared<Shifted>(BlockType{.name = "q5_1",
                                             .codes = {32, 24, {8, 4, 16}, {4, 1, 1}},
                                             .groups = {32, 1, {32}, true},
                                             .offset_unit_at = 2,
                                             .search = {kTrials},
                                             .has_closed_form = true});
}

}  // namespace tbq::blocks
