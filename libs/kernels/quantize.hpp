// Weights to codes. Groups start at the first weight, and the last may be short.
#pragma once

#include <span>

#include "kernels/grid.hpp"
#include "kernels/packing.hpp"

namespace tbq {

using Weights = std::span<const float>;

// Where quantize() puts its results.
struct Quantized {
  Grid* grids;
  uint8_t* packed;
  Signedness stored_as;
  uint8_t* scratch;  // A byte for each weight.
};

// Chooses a grid for each group, encodes and packs it. Returns false, with the output undefined,
// if a weight is NaN or beyond largest_weight().
[[nodiscard]] bool quantize(Weights weights, size_t group_size, const IntegerType& integers,
                            Method method, const Quantized& out);

// Its steps, for a group too wide to see at once. The codes are unsigned, one per byte.
Range range_of(Weights weights);
void encode(Weights weights, Grid grid, const IntegerType& integers, uint8_t* codes);

}  // namespace tbq
