#include "model/view.hpp"

#include <gtest/gtest.h>

namespace test {
namespace {

// Each source weight is 100 times its tensor's number, plus its place.
std::vector<uint64_t> seen_through(const tbq::View& view, tbq::Stretch stretch) {
  std::vector<uint64_t> seen(stretch.count);
  view.for_each_run(stretch, [&](uint64_t at, size_t tensor, tbq::Stretch run) {
    for (uint64_t step = 0; step < run.count; ++step) {
      seen.at(at + step) = 100 * tensor + run.first + step;
    }
  });
  return seen;
}

TEST(View, JoinsSlices) {
  EXPECT_EQ(seen_through({{{2, 0}, {1, 10}}, 3}, {1, 4}),
            (std::vector<uint64_t>{201, 202, 110, 111}));
}

TEST(View, InterleavesTheHalvesOfEachRunOfRows) {
  EXPECT_EQ(seen_through({{{0, 0}}, 16, {2, 2, 2}}, {1, 13}),
            (std::vector<uint64_t>{1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11}));
}

TEST(View, DealsFromSeveralPilesAfterWhatItSkips) {
  EXPECT_EQ(seen_through({{{0, 0}}, 8, {3, 2, 1, 2}}, {0, 8}),
            (std::vector<uint64_t>{0, 1, 2, 4, 6, 3, 5, 7}));
}

}  // namespace
}  // namespace test
