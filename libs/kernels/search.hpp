// The mse method. It tries a ladder of scales around the tightest one that clips nothing, refits
// each by least squares, and takes the best only if it provably beats minmax.
#pragma once

#include "kernels/residuals.hpp"

namespace tbq {

class Search {
 public:
  Search(const IntegerType& integers, uint64_t group_size);

  // Chooses the grid of each of some whole groups, given their ranges.
  void improve(std::span<const Range> ranges, std::span<const float> weights, Grid* grids) const;

  // The two ends of improve(), for a group whose residuals are measured in parts.
  TrialGrids propose(Range range) const;
  Grid pick(const TrialGrids& candidates, const Residuals& residuals) const;

 private:
  PerCandidate<float> refit(const TrialGrids& candidates, const Residuals& residuals) const;
  PerCandidate<double> errors(const TrialGrids& candidates, const PerCandidate<float>& refits,
                              const Residuals& residuals) const;
  bool can_search(float scale) const;
  void round_scales(PerCandidate<float>& scales) const;

  IntegerType integers_;
  size_t count_;
  PerCandidate<float> ladder_{};
  double noise_;
  double extreme_weight_;
};

}  // namespace tbq
