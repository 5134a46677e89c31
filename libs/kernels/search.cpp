#include "kernels/search.hpp"

#include <bit>
#include <optional>

namespace tbq {
namespace {

// Tuned on Gaussian and Student-t weights, dense and 2:4. A stretch above 1 clips.
constexpr double kLeastStretch = 0.92;
constexpr double kMostStretch = 1.24;
constexpr double kTunedGroupSize = 128;
constexpr uint64_t kLargestGroupForShortLadder = 512;

// Where extremes are guarded, each counts again as this share of its group. Language models lean
// on their largest weights: this raises the weights' error, but lowers the model's.
constexpr double kShareOfExtremes = 0.05;

// Bounds the relative error of an FP32 sum of 256 terms, with room to spare.
constexpr double kSumTolerance = 1e-4;

}  // namespace

Search::Search(const IntegerType& integers, uint64_t group_size)
    : integers_(integers),
      count_(integers.asymmetric || group_size > kLargestGroupForShortLadder ? kMostCandidates
                                                                             : kMostCandidates / 2),
      // How far FP32 rounding can move the root of a group's squared error, in steps.
      noise_(std::sqrt(static_cast<double>(group_size)) * integers.largest_code() * 0x1p-20),
      extreme_weight_(integers.weighs_extremes ? static_cast<double>(group_size) * kShareOfExtremes
                                               : 0) {
  // Wider groups have farther outliers, so clipping pays sooner. Square roots, unlike pow(),
  // round the same way in every C library.
  const double width = std::max(static_cast<double>(group_size) / kTunedGroupSize, 1.0);
  double rung = kMostStretch * std::sqrt(std::sqrt(width)) / kLeastStretch;
  for (size_t rungs = count_; rungs > 1; rungs /= 2) rung = std::sqrt(rung);
  double stretch = kLeastStretch;
  for (size_t index = 1; index < count_; ++index, stretch *= rung) {
    // The same number of codes is clipped at either width.
    ladder_[index] = static_cast<float>(1 / (1 + (stretch - 1) * 8 / integers.middle_code()));
  }
}

// In FP16 every code's value must be finite. A subnormal scale rounds too coarsely for noise_.
bool Search::can_search(float scale) const {
  const float size = std::abs(scale);
  const auto steps = static_cast<float>(integers_.largest_code());
  return size >= std::numeric_limits<float>::min() &&
         (integers_.scale_type != FloatType::F16 || size * steps < kLargestF16);
}

void Search::round_scales(PerCandidate<float>& scales) const {
  const FloatType type = integers_.scale_type;
  for (size_t index = 0; index < count_ && type != FloatType::F32; ++index) {
    scales[index] = std::max(round_to(type, scales[index]), smallest_positive_scale(integers_));
  }
}

TrialGrids Search::propose(Range range) const {
  const Grid minmax = minmax_grid(range, integers_);
  TrialGrids candidates;
  candidates.scale.fill(minmax.scale);
  candidates.zero.fill(minmax.zero);
  if (range.peak() == 0 || !can_search(minmax.scale)) return candidates;
  candidates.count = count_;
  candidates.extremes = {-range.below, range.above};

  const auto largest_code = static_cast<float>(integers_.largest_code());
  const auto middle = static_cast<float>(integers_.middle_code());
  float tightest = minmax.scale;
  float lower_zero = 0;
  if (integers_.asymmetric) {
    lower_zero = std::floor(range.below / minmax.scale);
  } else {
    // There is one more negative code, and a negative scale turns it to the longer side.
    const bool flip = !integers_.positive_scales && range.above > range.below;
    if (flip) std::swap(range.above, range.below);
    tightest = std::max(range.above / (middle - 0.5F), range.below / (middle + 0.5F));
    if (flip) tightest = -tightest;
  }
  for (size_t index = 0; index < kMostCandidates; ++index) {
    candidates.scale[index] = tightest * ladder_[index];
  }
  round_scales(candidates.scale);
  candidates.scale[0] = minmax.scale;
  for (size_t index = 1; index < count_ && integers_.asymmetric; ++index) {
    candidates.zero[index] = std::min(lower_zero + (index % 2 == 0 ? 1.0F : 0.0F), largest_code);
  }
  return candidates;
}

PerCandidate<float> Search::refit(const TrialGrids& candidates, const Residuals& residuals) const {
  PerCandidate<float> refits = candidates.scale;
  for (size_t index = 0; index < count_; ++index) {
    const float qq = static_cast<float>(residuals.qq[index]) + 0x1p-30F;
    refits[index] *= 1 + static_cast<float>(residuals.eq[index]) / qq;
  }
  round_scales(refits);
  return refits;
}

// With the codes that were measured. Choosing them afresh for the new scale can only lower it.
PerCandidate<double> Search::errors(const TrialGrids& candidates, const PerCandidate<float>& refits,
                                    const Residuals& residuals) const {
  PerCandidate<double> errors;
  for (size_t index = 0; index < count_; ++index) {
    const double scale = candidates.scale[index];
    const double shift = refits[index] - scale;
    errors[index] =
        std::abs(scale * scale * residuals.ee[index] * (1 + kSumTolerance) -
                 2 * scale * shift * residuals.eq[index] + shift * shift * residuals.qq[index]);
  }
  return errors;
}

Grid Search::pick(const TrialGrids& candidates, const Residuals& residuals) const {
  const Grid minmax = {candidates.scale[0], candidates.zero[0]};
  const double to_beat = minmax.scale * (std::sqrt(residuals.ee[0] * (1 - kSumTolerance)) - noise_);
  if (candidates.count == 0 || to_beat <= 0) return minmax;
  std::optional<Residuals> weighted;
  if (extreme_weight_ > 0) {
    measure_residuals(candidates.extremes, candidates, integers_, weighted.emplace());
    (*weighted *= extreme_weight_) += residuals;
  }
  const PerCandidate<float> refits = refit(candidates, weighted ? *weighted : residuals);
  const PerCandidate<double> plain = errors(candidates, refits, residuals);
  const PerCandidate<double> costs = weighted ? errors(candidates, refits, *weighted) : plain;

  // No branches: which candidate wins is a coin toss to the CPU.
  uint64_t least = UINT64_MAX;  // A cost's bits, with its index in the lowest.
  for (size_t index = 0; index < count_; ++index) {
    const uint64_t key =
        std::bit_cast<uint64_t>(costs[index]) / kMostCandidates * kMostCandidates + index;
    const auto beats_minmax = static_cast<uint64_t>(plain[index] < to_beat * to_beat);
    least = std::min(least, key | (beats_minmax - 1));
  }
  const size_t best = least % kMostCandidates;
  return least != UINT64_MAX && can_search(refits[best]) ? Grid{refits[best], candidates.zero[best]}
                                                         : minmax;
}

void Search::improve(std::span<const Range> ranges, std::span<const float> weights,
                     Grid* grids) const {
  const size_t size = weights.size() / ranges.size();
  Residuals residuals;
  for (size_t group = 0; group < ranges.size(); ++group) {
    const TrialGrids candidates = propose(ranges[group]);
    measure_residuals(weights.subspan(group * size, size), candidates, integers_, residuals);
    grids[group] = pick(candidates, residuals);
  }
}

}  // namespace tbq
