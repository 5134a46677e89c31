// Codes back to weights, and how far those are from the originals.
#pragma once

#include <span>

#include "base/bytes.hpp"
#include "kernels/grid.hpp"

namespace tbq {

// Groups start at the first code, and the last may be short.
void decode(Bytes codes, size_t group_size, const Grid* grids, float* weights);

struct Deviation {
  double signal = 0;  // The sum of the originals' squares.
  double noise = 0;   // The sum of the errors' squares.
  double largest_error = 0;
  bool lost_zero = false;     // A zero that does not decode to zero.
  bool foreign_code = false;  // A code that rounding this weight cannot have given.

  Deviation& operator+=(const Deviation& other);
};

// The errors and lost zeros alone.
Deviation deviation_of(std::span<const float> originals, std::span<const float> decoded);

// What an honest quantizer may have done, in steps of the grid.
struct Tolerance {
  float rounding = 0.5F;
  float clipping = 0;
};

Deviation compare(std::span<const float> originals, const uint8_t* codes, size_t group_size,
                  const Grid* grids, const IntegerType& integers, Tolerance tolerance);

}  // namespace tbq
