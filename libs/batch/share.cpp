#include "batch/share.hpp"

#include <numeric>
#include <queue>

#include "base/text.hpp"

namespace tbq {

Share Share::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const auto index = parse_unsigned(text.substr(0, slash));
  const auto count =
      slash == std::string_view::npos ? std::nullopt : parse_unsigned(text.substr(slash + 1));
  if (index && count && *index < *count) return {*index, *count};
  throw Error(in_quotes(text) + " is not a shard; use I/N with I from 0 to N-1", Cause::Usage);
}

// The largest model left goes to the share that has least.
std::vector<Request> share_of(std::span<const Request> requests, Share share) {
  std::vector<size_t> largest_first(requests.size());
  std::ranges::iota(largest_first, 0);
  std::ranges::stable_sort(largest_first, std::greater(),
                           [&](size_t index) { return requests[index].expected_bytes; });

  using Load = std::pair<uint64_t, uint64_t>;  // Bytes, share.
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (uint64_t index = 0; index < std::min<uint64_t>(share.count, requests.size()); ++index) {
    loads.emplace(0, index);
  }
  std::vector<bool> is_ours(requests.size());
  for (const size_t index : largest_first) {
    const auto [bytes, taker] = loads.top();
    loads.pop();
    loads.emplace(bytes + requests[index].expected_bytes + 1, taker);
    is_ours[index] = taker == share.index;
  }

  std::vector<Request> ours;
  for (size_t index = 0; index < requests.size(); ++index) {
    if (is_ours[index]) ours.push_back(requests[index]);
  }
  return ours;
}

}  // namespace tbq
