// IQ4_NL and IQ4_XS: groups of 32 on 16 levels that crowd towards zero, without one at zero.
// NL gives each group a scale of its own; XS gives 8 groups signed multiples of 6 bits.
#include "codecs/blocks/blocks.hpp"
#include "codecs/blocks/split_multiples.hpp"

namespace tbq::blocks {
namespace {

constexpr std::array<int8_t, 16> kLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                            1,    13,   25,  38,  53,  69,  89,  113};
constexpr Trial kIq4Trials[] = {{-128}, {114}, {-108}, {-122}, {-136}, {124}, {108}, {90}, {-86}};

using Iq4Xs = SplitMultiples<8, Field{4, 4, 1}, Field{2, 2, 1}>;

}  // namespace

CodecPtr iq4_nl() {
  return std::make_shared<BlockCodec>(BlockType{.name = "iq4_nl",
                                                .codes = {32, 18, {2, 4, 16}},
                                                .groups = {32, 1, {.table = &kLevels}},
                                                .search = {kIq4Trials}});
}

CodecPtr iq4_xs() {
  return std::make_shared<Iq4Xs>(BlockType{
      .name = "iq4_xs",
      .codes = {256, 136, {8, 4, 16}},
      .groups = {32, 8, {.table = &kLevels}},
      .search = {
          .trials = kIq4Trials, .least_multiple = -32, .most_multiple = 31, .widest = {-103}}});
}

}  // namespace tbq::blocks
