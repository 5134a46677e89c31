#pragma once

#include <cstdint>
#include <limits>

namespace tbq {

inline constexpr uint64_t kKiB = uint64_t{1} << 10;
inline constexpr uint64_t kMiB = uint64_t{1} << 20;

// Sizes saturate instead of wrapping. No file is this large, so every bounds check rejects it.
inline constexpr uint64_t kOverflow = std::numeric_limits<uint64_t>::max();

constexpr uint64_t add_sizes(uint64_t a, uint64_t b) {
  uint64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? kOverflow : sum;
}

constexpr uint64_t multiply_sizes(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kOverflow : product;
}

constexpr uint64_t ceil_div(uint64_t a, uint64_t b) { return a / b + (a % b == 0 ? 0 : 1); }

constexpr uint64_t round_up(uint64_t a, uint64_t step) {
  return multiply_sizes(ceil_div(a, step), step);
}

// A quotient for reports, where nothing of nothing is 0.
template <class Part, class Whole>
constexpr double ratio(Part part, Whole whole) {
  return whole == 0 ? 0.0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace tbq
