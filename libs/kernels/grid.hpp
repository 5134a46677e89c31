// One group's scale and zero-point, and the minmax formula that chooses them.
#pragma once

#include <algorithm>
#include <limits>

#include "kernels/half.hpp"

namespace tbq {

// A code decodes to (code - zero) * scale. Kernels keep codes unsigned, so a symmetric grid's
// zero is the middle code.
struct Grid {
  float scale = 0;
  float zero = 0;
};

// How far a group reaches on each side of zero. Either is NaN if the group holds one.
struct Range {
  float below;
  float above;

  float peak() const { return std::max(below, above); }
  bool within(float limit) const { return below <= limit && above <= limit; }
  Range joined(Range other) const {
    return {std::max(below, other.below), std::max(above, other.above)};
  }
};

// The largest magnitude that can be quantized. A model with FP16 scales decodes to FP16.
inline float largest_weight(const IntegerType& integers) {
  return integers.scale_type == FloatType::F16 ? kLargestF16 : 1e38F;
}

inline float smallest_positive_scale(const IntegerType& integers) {
  return integers.scale_type == FloatType::F16 ? kSmallestF16 : std::numeric_limits<float>::min();
}

// The scale as the loader will see it. Codes are chosen after this rounding.
[[gnu::always_inline]] inline float storable_scale(float exact, float steps,
                                                   const IntegerType& integers) {
  float scale = round_to(integers.scale_type, exact);
  // Subnormal FP16 is so coarse that rounding down could clip the largest weight.
  if (integers.scale_type == FloatType::F16 && (exact - scale) * steps > scale / 2) {
    scale += kSmallestF16;
  }
  return std::max(scale, smallest_positive_scale(integers));
}

// A call in the kernels' loop would spill every vector register.
[[gnu::always_inline]] inline Grid minmax_grid(Range range, const IntegerType& integers) {
  const auto middle = static_cast<float>(integers.middle_code());
  const float steps = integers.asymmetric ? 2 * middle - 1 : middle - 1;
  if (integers.scale_type == FloatType::F16) {
    // A step of headroom keeps every code's value finite in FP16.
    const float ceiling = kLargestF16 * 0.999F * (middle - 1) / middle;
    range = {std::min(range.below, ceiling), std::min(range.above, ceiling)};
  }
  float scale = (integers.asymmetric ? range.above + range.below : range.peak()) / steps;
  if (integers.positive_scales) scale = storable_scale(scale, steps, integers);
  if (!integers.asymmetric) return {scale, middle};
  if (scale == 0) return {0, 0};
  // In this order NaN gives `steps`. Its group is refused later, but no integer can hold it.
  const double zero = std::min(steps, range.below / scale);
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): exact, for a positive float added in double.
  return {scale, static_cast<float>(static_cast<int>(zero + 0.5))};
}

}  // namespace tbq
