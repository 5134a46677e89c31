// Between weights and codes, in groups of 16 or 32 whose scales are given.
// A code decodes to scale * level - offset.
#pragma once

#include <array>
#include <span>

#include "base/bytes.hpp"

namespace tbq {

// The most that is encoded at once, so that it stays in the first-level cache.
inline constexpr size_t kTileWeights = 2048;
using PerGroup = std::array<float, kTileWeights / 16>;

struct Levels {
  unsigned count = 16;
  // Code c stands for c - zero, unless there is a table.
  unsigned zero = 0;
  const std::array<int8_t, 16>* table = nullptr;
  // Otherwise ties go up, or towards zero with a table.
  bool ties_away_from_zero = false;

  float lowest() const { return -static_cast<float>(zero); }
  float highest() const { return static_cast<float>(count - 1 - zero); }
};

// Each group's least and greatest weight, for groups of 32. False if a weight is NaN or beyond
// `limit`.
[[nodiscard]] bool find_extremes(std::span<const float> weights, float limit, float* lows,
                                 float* highs);

// One code per byte, for at most a tile. `offsets` is null if there are none.
void round_to_levels(std::span<const float> weights, size_t group, const Levels& levels,
                     const float* scales, const float* offsets, uint8_t* codes);

void scale_levels(Bytes codes, size_t group, const Levels& levels, const float* scales,
                  const float* offsets, float* weights);

}  // namespace tbq
