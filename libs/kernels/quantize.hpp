// Weights to codes. Codes are unsigned and one per byte here; see packing.hpp for storage.
// Groups start at the first weight, and the last may be short.
#pragma once

#include <span>

#include "kernels/grid.hpp"

namespace tbq {

using Weights = std::span<const float>;

// quantize() passes over its weights twice while it prefetches as many again, so it is fastest
// on about this many: they stay in the L1 cache.
inline constexpr size_t kCachedWeights = 2048;

// Chooses a grid for each group and encodes it. Returns false, with the output undefined,
// if a weight is NaN or beyond largest_weight().
[[nodiscard]] bool quantize(Weights weights, size_t group_size, const Codebook& codebook,
                            Method method, Grid* grids, uint8_t* codes);

// The two halves of that, for a group too wide to see at once.
Range range_of(Weights weights);
void encode(Weights weights, Grid grid, const Codebook& codebook, uint8_t* codes);

}  // namespace tbq
