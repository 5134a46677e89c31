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
HWY_INLINE void add_lanes(D d, hn::Vec<D> sums, double* totals) {
  PerCandidate<float> lanes;
  hn::StoreU(sums, d, lanes.data());
  for (size_t lane = 0; lane < hn::Lanes(d); ++lane) totals[lane] += lanes[lane];
}

// A lane is a candidate, not a weight. Each sum thus runs over the weights in order, and comes
// out the same at every vector width.
template <class D>
HWY_INLINE void measure(D d, std::span<const float> weights, const Candidates& candidates,
                        float largest_code, Residuals& totals) {
  const auto integer_base = hn::Set(d, kIntegerBase);
  for (size_t first = 0; first < candidates.count; first += hn::Lanes(d)) {
    const auto inverse = hn::Div(hn::Set(d, 1.0F), hn::LoadU(d, &candidates.scale[first]));
    const auto low = hn::Neg(hn::LoadU(d, &candidates.zero[first]));
    const auto high = hn::Add(low, hn::Set(d, largest_code));
    for (size_t begin = 0; begin < weights.size(); begin += kWeightsPerSum) {
      auto ee = hn::Zero(d);
      auto eq = hn::Zero(d);
      auto qq = hn::Zero(d);
      const size_t end = std::min(begin + kWeightsPerSum, weights.size());
      for (size_t at = begin; at < end; ++at) {
        const auto steps = hn::Mul(hn::Set(d, weights[at]), inverse);
        const auto clamped = hn::Min(hn::Max(steps, low), high);
        const auto q = hn::Sub(hn::Add(clamped, integer_base), integer_base);
        const auto e = hn::Sub(steps, q);
        ee = hn::Add(ee, hn::Mul(e, e));
        eq = hn::Add(eq, hn::Mul(e, q));
        qq = hn::MulAdd(q, q, qq);  // Integers below 2^24: exact, fused or not.
      }
      add_lanes(d, ee, &totals.ee[first]);
      add_lanes(d, eq, &totals.eq[first]);
      add_lanes(d, qq, &totals.qq[first]);
    }
  }
}

}  // namespace

Residuals measure_candidates(std::span<const float> weights, const Candidates& candidates,
                             float largest_code) {
  Residuals totals;
  if (candidates.count == kMostCandidates) {
    measure(hn::CappedTag<float, kMostCandidates>(), weights, candidates, largest_code, totals);
  } else {
    measure(hn::CappedTag<float, kMostCandidates / 2>(), weights, candidates, largest_code, totals);
  }
  return totals;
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

Residuals measure_residuals(std::span<const float> weights, const Candidates& candidates,
                            const Codebook& codebook) {
  const auto largest_code = static_cast<float>(codebook.largest_code());
  return HWY_DYNAMIC_DISPATCH(measure_candidates)(weights, candidates, largest_code);
}

}  // namespace tbq
#endif
