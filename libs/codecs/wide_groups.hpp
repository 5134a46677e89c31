// Integer groups that straddle chunks. Their grids come from passes of their own: one for each
// group's range and, for the mse method, one for its residuals. Parts are added up in order, so the
// result does not depend on how chunks were dealt to threads.
#pragma once

#include <algorithm>

#include "codecs/codec.hpp"

namespace tbq {

// Calls visit(group, first weight in the stretch, count) for each group that the stretch touches.
template <class Visit>
void for_each_group(uint64_t group_size, Stretch stretch, const Visit& visit) {
  for (uint64_t at = 0; at < stretch.count;) {
    const uint64_t group = (stretch.first + at) / group_size;
    const uint64_t end = std::min((group + 1) * group_size - stretch.first, stretch.count);
    visit(group, at, end - at);
    at = end;
  }
}

// Gets a chunk's codes, one per byte, and the grids of the groups that start in it.
using StoreChunk = std::function<void(Bytes, std::span<const Grid>, PerPart<MutableBytes>)>;

std::unique_ptr<Survey> survey_wide_groups(IntegerType integers, uint64_t group_size,
                                           uint64_t weights, Method method, StoreChunk store_chunk);

}  // namespace tbq
