// Single 16-bit floats, for scales.
#pragma once

#include <bit>
#include <cmath>

#include "base/numbers.hpp"

namespace tbq {

inline constexpr float kLargestF16 = 65504.0F;
inline constexpr float kSmallestNormalF16 = 0x1p-14F;
inline constexpr float kSmallestF16 = 0x1p-24F;

// Rounds to the nearest value with `dropped` fewer mantissa bits, ties to even.
inline float round_mantissa(float value, unsigned dropped) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t below = (1U << dropped) - 1;
  return std::bit_cast<float>((bits + below / 2 + (bits >> dropped & 1)) & ~below);
}

// The nearest value of `type`. The value must be finite and within that type's range.
[[gnu::always_inline]] inline float round_to(FloatType type, float value) {
  if (type == FloatType::BF16) return round_mantissa(value, 16);
  if (type != FloatType::F16) return value;
  if (std::abs(value) >= kSmallestNormalF16) return round_mantissa(value, 13);
  // Around 0.75, FP32 has the spacing of subnormal FP16.
  return (value + 0.75F) - 0.75F;
}

// The bits of a value that round_to(type, ...) returned.
inline uint16_t half_bits(FloatType type, float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (type == FloatType::BF16) return static_cast<uint16_t>(bits >> 16);
  constexpr uint32_t kBiasDifference = (127 - 15) << 10;
  const float size = std::abs(value);
  const uint32_t size_bits = size < kSmallestNormalF16
                                 ? static_cast<uint32_t>(size / kSmallestF16)
                                 : (std::bit_cast<uint32_t>(size) >> 13) - kBiasDifference;
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | size_bits);
}

}  // namespace tbq
