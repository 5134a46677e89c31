#include "kernels/search.hpp"

#include <bit>

namespace tbq {
namespace {

// Tuned on Gaussian and Student-t weights, dense and 2:4. A stretch above 1 clips.
constexpr double kLeastStretch = 0.92;
constexpr double kMostStretch = 1.24;
constexpr double kTunedGroupSize = 128;
constexpr uint64_t kLargestGroupForShortLadder = 512;

// Bounds the relative error of an FP32 sum of 256 terms, with room to spare.
constexpr double kSumTolerance = 1e-4;

}  // namespace

Search::Search(const Codebook& codebook, uint64_t group_size)
    : codebook_(codebook),
      count_(codebook.asymmetric || group_size > kLargestGroupForShortLadder ? kMostCandidates
                                                                             : kMostCandidates / 2),
      // How far FP32 rounding can move the root of a group's squared error, in steps.
      noise_(std::sqrt(static_cast<double>(group_size)) * codebook.largest_code() * 0x1p-20) {
  // Wider groups have farther outliers, so clipping pays sooner. Square roots, unlike pow(),
  // round the same way in every C library.
  const double width = std::max(static_cast<double>(group_size) / kTunedGroupSize, 1.0);
  double rung = kMostStretch * std::sqrt(std::sqrt(width)) / kLeastStretch;
  for (size_t rungs = count_; rungs > 1; rungs /= 2) rung = std::sqrt(rung);
  double stretch = kLeastStretch;
  for (size_t index = 1; index < count_; ++index, stretch *= rung) {
    // The same number of codes is clipped at either width.
    ladder_[index] = static_cast<float>(1 / (1 + (stretch - 1) * 8 / codebook.middle_code()));
  }
}

// Its inverse must be finite, and in FP16 so must every code's value.
bool Search::can_search(float scale) const {
  const float size = std::abs(scale);
  const auto steps = static_cast<float>(codebook_.largest_code());
  return size >= std::numeric_limits<float>::min() &&
         (codebook_.scale_type != FloatType::F16 || size * steps < kLargestF16);
}

Candidates Search::propose(Range range) const {
  const Grid minmax = minmax_grid(range, codebook_);
  Candidates candidates;
  candidates.scale.fill(minmax.scale);
  candidates.zero.fill(minmax.zero);
  if (range.peak() == 0 || !can_search(minmax.scale)) return candidates;
  candidates.count = count_;

  const auto largest_code = static_cast<float>(codebook_.largest_code());
  const auto middle = static_cast<float>(codebook_.middle_code());
  float tightest = minmax.scale;
  float lower_zero = 0;
  if (codebook_.asymmetric) {
    lower_zero = std::floor(range.below / minmax.scale);
  } else {
    // There is one more negative code, and a negative scale turns it to the longer side.
    const bool flip = !codebook_.positive_scales && range.above > range.below;
    if (flip) std::swap(range.above, range.below);
    tightest = std::max(range.above / (middle - 0.5F), range.below / (middle + 0.5F));
    if (flip) tightest = -tightest;
  }
  for (size_t index = 1; index < count_; ++index) {
    const float scale = round_to(codebook_.scale_type, tightest * ladder_[index]);
    if (can_search(scale)) candidates.scale[index] = scale;
    if (codebook_.asymmetric) {
      candidates.zero[index] = std::min(lower_zero + (index % 2 == 0 ? 1.0F : 0.0F), largest_code);
    }
  }
  return candidates;
}

Grid Search::pick(const Candidates& candidates, const Residuals& residuals) const {
  const Grid minmax = {candidates.scale[0], candidates.zero[0]};
  Grid best = minmax;
  double least = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < candidates.count; ++index) {
    const double scale = candidates.scale[index];
    const double ee = residuals.ee[index];
    const double eq = residuals.eq[index];
    const double qq = residuals.qq[index];
    if (qq == 0) continue;
    const float refit = round_to(codebook_.scale_type, static_cast<float>(scale * (1 + eq / qq)));
    // The error with these codes. Choosing them afresh for the refitted scale can only lower it.
    const double shift = refit - scale;
    const double error =
        scale * scale * ee * (1 + kSumTolerance) - 2 * scale * shift * eq + shift * shift * qq;
    const bool better = error < least && can_search(refit);
    least = better ? error : least;
    best = better ? Grid{refit, candidates.zero[index]} : best;
  }
  const double to_beat = minmax.scale * (std::sqrt(residuals.ee[0] * (1 - kSumTolerance)) - noise_);
  return std::sqrt(std::max(least, 0.0)) < to_beat ? best : minmax;
}

void Search::improve(std::span<const Range> ranges, std::span<const float> weights, Grid* grids) const {
  const size_t size = weights.size() / ranges.size();
  for (size_t group = 0; group < ranges.size(); ++group) {
    const Candidates candidates = propose(ranges[group]);
    grids[group] = pick(candidates, measure_residuals(weights.subspan(group * size, size), candidates, codebook_));
  }
}

}  // namespace tbq
