#include "plan/budget.hpp"

#include <gtest/gtest.h>

#include <random>

namespace {

using Lists = std::vector<std::vector<tbq::Option>>;

tbq::Option total_of(const Lists& lists, const std::vector<size_t>& chosen) {
  tbq::Option total;
  for (size_t index = 0; index < lists.size(); ++index) {
    total.bytes += lists[index][chosen[index]].bytes;
    total.loss += lists[index][chosen[index]].loss;
  }
  return total;
}

Lists random_lists(size_t count, uint64_t unit, std::mt19937& random) {
  Lists lists(count);
  for (auto& list : lists) {
    for (uint64_t bytes = 0; list.size() < 4;) {
      list.push_back({bytes += (1 + random() % 50) * unit, static_cast<double>(random() % 1000)});
    }
  }
  return lists;
}

TEST(Budget, EqualsTryingEveryChoice) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const Lists lists = random_lists(5, 1, random);
    const uint64_t budget = total_of(lists, {0, 0, 0, 0, 0}).bytes + random() % 400;
    double least = 1e9;
    for (size_t all = 0; all < 1024; ++all) {
      const tbq::Option one =
          total_of(lists, {all % 4, all / 4 % 4, all / 16 % 4, all / 64 % 4, all / 256});
      if (one.bytes <= budget) least = std::min(least, one.loss);
    }
    const tbq::Option found = total_of(lists, tbq::choose_within(lists, budget, budget));
    EXPECT_LE(found.bytes, budget);
    EXPECT_EQ(found.loss, least) << seed;
  }
}

TEST(Budget, LeavesMoreThanTheSlackOnlyIfNothingFits) {
  for (const unsigned count : {1U, 30U, 20000U}) {
    std::mt19937 random(count);
    const Lists lists = random_lists(count, 99991, random);
    const uint64_t budget = total_of(lists, std::vector<size_t>(count, 2)).bytes + 7;
    const std::vector<size_t> chosen = tbq::choose_within(lists, budget, 0);
    ASSERT_LE(total_of(lists, chosen).bytes, budget);
    const uint64_t left = budget - total_of(lists, chosen).bytes;
    for (size_t index = 0; index < count; ++index) {
      if (chosen[index] == 3) continue;
      EXPECT_GT(lists[index][chosen[index] + 1].bytes - lists[index][chosen[index]].bytes, left);
    }
  }
}

}  // namespace
