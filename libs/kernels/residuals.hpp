// Tries several grids on the same weights at once.
#pragma once

#include <array>
#include <span>

#include "kernels/grid.hpp"

namespace tbq {

inline constexpr size_t kMostCandidates = 16;

template <class T>
using PerCandidate = std::array<T, kMostCandidates>;

struct TrialGrids {
  size_t count = 0;  // 0, 8 or 16
  PerCandidate<float> scale;
  PerCandidate<float> zero;
  std::array<float, 2> extremes{};  // Of the group that they are for.
};

// With q = code - zero and e = weight / scale - q: the sums of e*e, e*q and q*q.
// Counted in steps, they neither overflow nor vanish, whatever the weights' size.
struct Residuals {
  PerCandidate<double> ee{};
  PerCandidate<double> eq{};
  PerCandidate<double> qq{};

  Residuals& operator+=(const Residuals& other);
  Residuals& operator*=(double factor);
};

// Sets the sums of these candidates, and leaves the others. Each term counts by its importance,
// unless that is null.
void measure_residuals(std::span<const float> weights, const TrialGrids& candidates,
                       const IntegerType& integers, Residuals& sums,
                       const float* importance = nullptr);

}  // namespace tbq
