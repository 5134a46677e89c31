// Between weights and floats of 4 or 8 bits, one per byte, in groups whose scales are given.
// Groups start at the first weight, and the last may be short.
#pragma once

#include <span>

#include "base/bytes.hpp"

namespace tbq {

struct Minifloat {
  unsigned bits;
  unsigned mantissa_bits;
  int least_exponent;  // Of a normal number.
  float largest;
};

inline constexpr Minifloat kE4M3 = {8, 3, -6, 448};
inline constexpr Minifloat kE2M1 = {4, 1, 0, 6};

// Each group's greatest magnitude, which is NaN if it holds one.
void find_peaks(std::span<const float> weights, size_t group, float* peaks);

// Ties go to even. Each quotient is first rounded to lose `dropped_bits` of its mantissa.
void round_to_minifloats(std::span<const float> weights, size_t group, const float* scales,
                         Minifloat type, unsigned dropped_bits, uint8_t* codes);
void scale_minifloats(Bytes codes, size_t group, const float* scales, Minifloat type,
                      float* weights);

// The squared error that each group would have, in a small part of its `unit`. The sums are of
// integers, and so the same at every vector width. Groups have at most 65,536 weights.
// `importance` is null, or has a factor of about 1 for each weight.
void measure_minifloats(std::span<const float> weights, size_t group, const float* scales,
                        const float* units, Minifloat type, uint32_t* errors,
                        const float* importance = nullptr);

}  // namespace tbq
