// Q3_K: 16 groups of 16, each with a signed scale of 6 bits.
#include "codecs/blocks/blocks.hpp"
#include "codecs/blocks/split_multiples.hpp"

namespace tbq::blocks {
namespace {

using Q3K = SplitMultiples<16, Field{96, 4, 8}, Field{104, 2, 4}>;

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
