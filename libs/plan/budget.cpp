#include "plan/budget.hpp"

#include <algorithm>
#include <queue>

#include "base/arithmetic.hpp"
#include "base/cancel.hpp"

namespace tbq {
namespace {

// Bounds the table below, and so its time.
constexpr uint64_t kMostCells = 4 * kMiB;
constexpr uint64_t kMostSteps = 64 * kKiB;

// The best choice once sizes are rounded up to steps of the spare bytes.
std::vector<size_t> choose_in_steps(std::span<const std::vector<Option>> lists, uint64_t spare) {
  const uint64_t step =
      ceil_div(spare + 1, std::clamp<uint64_t>(kMostCells / (lists.size() + 1), 1, kMostSteps));
  const size_t room = spare / step + 1;
  const auto steps_of = [&](const std::vector<Option>& list, size_t option) {
    return ceil_div(list[option].bytes - list.front().bytes, step);
  };
  std::vector<double> least(room);  // The loss so far, for each number of steps.
  std::vector<std::vector<uint8_t>> taken;
  for (const std::vector<Option>& list : lists) {
    throw_if_cancelled();
    const std::vector<double> before = least;
    std::vector<uint8_t>& best = taken.emplace_back(room);
    for (size_t option = 0; option < list.size(); ++option) {
      const uint64_t steps = steps_of(list, option);
      for (size_t used = steps; used < room; ++used) {
        const double loss = before[used - steps] + list[option].loss;
        if (option > 0 && loss >= least[used]) continue;
        least[used] = loss;
        best[used] = static_cast<uint8_t>(option);
      }
    }
  }
  std::vector<size_t> chosen(lists.size());
  for (size_t index = lists.size(), left = room - 1; index-- > 0;) {
    chosen[index] = taken[index][left];
    left -= steps_of(lists[index], chosen[index]);
  }
  return chosen;
}

}  // namespace

std::vector<size_t> choose_within(std::span<const std::vector<Option>> lists, uint64_t budget,
                                  uint64_t slack) {
  uint64_t spare = budget;
  uint64_t most_needed = 0;
  for (const std::vector<Option>& list : lists) {
    spare -= list.front().bytes;
    most_needed += list.back().bytes;
  }
  std::vector<size_t> chosen = choose_in_steps(lists, std::min(spare, 2 * most_needed));

  // What the rounding left over goes where it gains most for each byte.
  std::priority_queue<std::pair<double, size_t>> offers;
  const auto offer = [&](size_t index) {
    if (chosen[index] + 1 == lists[index].size()) return;
    const Option* const now = &lists[index][chosen[index]];
    offers.emplace(ratio(now->loss - now[1].loss, now[1].bytes - now->bytes), index);
  };
  for (size_t index = 0; index < lists.size(); ++index) {
    budget -= lists[index][chosen[index]].bytes;
    offer(index);
  }
  while (!offers.empty() && (offers.top().first > 0 || budget > slack)) {
    const size_t index = offers.top().second;
    offers.pop();
    const uint64_t more = lists[index][chosen[index] + 1].bytes - lists[index][chosen[index]].bytes;
    if (more > budget) continue;
    budget -= more;
    ++chosen[index];
    offer(index);
  }
  return chosen;
}

}  // namespace tbq
