#include "kernels/residuals.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/residuals.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

// FP32 sums move to FP64 this often, which bounds their rounding error.
constexpr size_t kWeightsPerSum = 256;

template <class D>
HWY_INLINE void add_lanes(D d, hn::Vec<D> sums, bool are_first, double* totals) {
  PerCandidate<float> lanes;
  hn::StoreU(sums, d, lanes.data());
  for (size_t lane = 0; lane < hn::Lanes(d); ++lane) {
    totals[lane] = (are_first ? 0 : totals[lane]) + lanes[lane];
  }
}

// A lane is a candidate, not a weight. Each sum thus runs over the weights in order, and comes
// out the same at every vector width.
template <bool kHasImportance, class D>
HWY_INLINE void measure(D d, std::span<const float> weights, const float* importance,
                        const TrialGrids& candidates, float largest_code, Residuals& totals) {
  for (size_t first = 0; first < candidates.count; first += hn::Lanes(d)) {
    const auto inverse = hn::Div(hn::Set(d, 1.0F), hn::LoadU(d, &candidates.scale[first]));
    const auto low = hn::Neg(hn::LoadU(d, &candidates.zero[first]));
    const auto high = hn::Add(low, hn::Set(d, largest_code));
    for (size_t begin = 0; begin < weights.size(); begin += kWeightsPerSum) {
      const auto add = [&](size_t at, auto& ee, auto& eq, auto& qq) HWY_ATTR {
        const auto steps = hn::Mul(hn::Set(d, weights[at]), inverse);
        const auto q = hn::Round(hn::Min(hn::Max(steps, low), high));
        const auto e = hn::Sub(steps, q);
        const auto weighted = [&](auto term) HWY_ATTR {
          return kHasImportance ? hn::Mul(term, hn::Set(d, importance[at])) : term;
        };
        ee = hn::Add(ee, hn::Mul(weighted(e), e));
        eq = hn::Add(eq, hn::Mul(weighted(e), q));
        // Without importance, these are integers below 2^24: exact, fused or not.
        qq = hn::MulAdd(weighted(q), q, qq);
      };
      // Even and odd weights have sums of their own, so that neither waits for the other.
      auto even_ee = hn::Zero(d), even_eq = even_ee, even_qq = even_ee;
      auto odd_ee = even_ee, odd_eq = even_ee, odd_qq = even_ee;
      const size_t end = std::min(begin + kWeightsPerSum, weights.size());
      size_t at = begin;
      for (; at + 1 < end; at += 2) {
        add(at, even_ee, even_eq, even_qq);
        add(at + 1, odd_ee, odd_eq, odd_qq);
      }
      if (at < end) add(at, even_ee, even_eq, even_qq);
      add_lanes(d, hn::Add(even_ee, odd_ee), begin == 0, &totals.ee[first]);
      add_lanes(d, hn::Add(even_eq, odd_eq), begin == 0, &totals.eq[first]);
      add_lanes(d, hn::Add(even_qq, odd_qq), begin == 0, &totals.qq[first]);
    }
  }
}

}  // namespace

HWY_FLATTEN void measure_candidates(std::span<const float> weights, const float* costs,
                                    const TrialGrids& candidates, float largest,
                                    Residuals& totals) {
  const auto measure_with = [&](auto d) HWY_ATTR {
    costs != nullptr ? measure<true>(d, weights, costs, candidates, largest, totals)
                     : measure<false>(d, weights, costs, candidates, largest, totals);
  };
  // NOLINTNEXTLINE(bugprone-branch-clone): the branches differ only where vectors are wide.
  if (candidates.count == kMostCandidates) {
    measure_with(hn::CappedTag<float, kMostCandidates>());
  } else {
    measure_with(hn::CappedTag<float, kMostCandidates / 2>());
  }
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(measure_candidates);

Residuals& Residuals::operator+=(const Residuals& other) {
  for (size_t index = 0; index < kMostCandidates; ++index) {
    ee[index] += other.ee[index];
    eq[index] += other.eq[index];
    qq[index] += other.qq[index];
  }
  return *this;
}

Residuals& Residuals::operator*=(double factor) {
  for (PerCandidate<double>* sums : {&ee, &eq, &qq}) {
    for (double& sum : *sums) sum *= factor;
  }
  return *this;
}

void measure_residuals(std::span<const float> weights, const TrialGrids& candidates,
                       const IntegerType& integers, Residuals& sums, const float* importance) {
  const auto largest_code = static_cast<float>(integers.largest_code());
  HWY_DYNAMIC_DISPATCH(measure_candidates)(weights, importance, candidates, largest_code, sums);
}

}  // namespace tbq
#endif
