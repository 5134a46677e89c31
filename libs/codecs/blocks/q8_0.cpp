// Q8_0: 32 signed bytes with one scale. It loses too little for a search to be worth its time.
#include "codecs/blocks/block_codec.hpp"
#include "codecs/blocks/blocks.hpp"

namespace tbq::blocks {
namespace {

class Q8 final : public BlockCodec {
 public:
  using BlockCodec::BlockCodec;

 private:
  void closed_form(Weights weights, const PerGroup& lows, const PerGroup& highs,
                   TileScales& out) const override {
    for (size_t block = 0; block < weights.size() / 32; ++block) {
      out.unit[block] = std::max(std::abs(lows[block]), std::abs(highs[block])) / 127;
    }
  }
};

}  // namespace

CodecPtr q8_0() {
  return std::make_shared<Q8>(
      BlockType{.name = "q8_0",
                .codes = {32, 34, {2, 8, 32}},
                .groups = {32, 1, {.count = 256, .zero = 128, .ties_away_from_zero = true}},
                .has_closed_form = true});
}

}  // namespace tbq::blocks
