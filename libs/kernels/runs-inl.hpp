// Covers a run of weights with whole vectors, once per Highway target.
#if defined(TBQ_KERNELS_RUNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TBQ_KERNELS_RUNS_INL
#undef TBQ_KERNELS_RUNS_INL
#else
#define TBQ_KERNELS_RUNS_INL
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using WideFloats = hn::ScalableTag<float>;
using OneFloat = hn::CappedTag<float, 1>;

// Functions that use these helpers are marked HWY_FLATTEN. A lambda that is not inlined keeps its
// captures in memory, and reloads them after every byte that it stores.

// Calls visit(position) for vectors that cover [0, count), where count >= Lanes(d). The last may
// overlap the one before, so nothing outside the run is touched and `visit` must be idempotent.
// Where four vectors fit, visit_four(position) takes them together.
template <class D, class Visit, class VisitFour>
HWY_INLINE void cover(D d, size_t count, const Visit& visit, const VisitFour& visit_four) {
  const size_t lanes = hn::Lanes(d);
  size_t at = 0;
  for (; count - at >= 4 * lanes; at += 4 * lanes) visit_four(at);
  if (at == count) return;
  for (; at + lanes < count; at += lanes) visit(at);
  visit(count - lanes);
}

template <class D, class Visit>
HWY_INLINE void cover(D d, size_t count, const Visit& visit) {
  cover(d, count, visit, [&](size_t at) HWY_ATTR {
    for (size_t vector = 0; vector < 4; ++vector) visit(at + vector * hn::Lanes(d));
  });
}

// Calls run(d) with the widest vectors that fit into `count` floats.
template <class Run>
HWY_INLINE auto with_fitting_vectors(size_t count, const Run& run) {
  return HWY_LIKELY(count >= hn::Lanes(WideFloats())) ? run(WideFloats()) : run(OneFloat());
}

// Codes, one per byte, as floats.
template <class D>
HWY_INLINE hn::Vec<D> load_codes(D d, const uint8_t* codes) {
  const auto bytes = hn::LoadU(hn::Rebind<uint8_t, D>(), codes);
  return hn::ConvertTo(d, hn::PromoteTo(hn::Rebind<int32_t, D>(), bytes));
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
