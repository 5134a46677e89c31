// The two sweeps over a group, for its range and for its codes, once per Highway target.
#if defined(TBQ_KERNELS_ENCODE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TBQ_KERNELS_ENCODE_INL
#undef TBQ_KERNELS_ENCODE_INL
#else
#define TBQ_KERNELS_ENCODE_INL
#endif

#include <hwy/cache_control.h>

#include "kernels/grid.hpp"
#include "kernels/store_codes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {

inline constexpr uint32_t kSignBit = 0x80000000;
inline constexpr size_t kFloatsPerCacheLine = 16;
inline constexpr size_t kPrefetchDistance = 2048;

// Compares bit patterns, which unlike float comparisons cannot lose a NaN. As signed integers
// the largest is the largest positive float; as unsigned ones, the most negative.
// `one` and `four` ride along, as the visitors of cover().
template <class D, class One, class Four>
HWY_INLINE Range sweep_range(D d, const float* weights, size_t count, bool peak_only,
                             const One& one, const Four& four) {
  const hn::RebindToSigned<D> di;
  const hn::RebindToUnsigned<D> du;
  const size_t lanes = hn::Lanes(d);
  auto positive = hn::Zero(di);
  auto negative = hn::Set(du, kSignBit);
  const auto track = [&](size_t at) HWY_ATTR {
    const auto values = hn::LoadU(d, weights + at);
    positive = hn::Max(positive, hn::BitCast(di, values));
    negative = hn::Max(negative, hn::BitCast(du, values));
  };
  const auto track_one = [&](size_t at) HWY_ATTR {
    track(at);
    one(at);
  };
  cover(d, count, track_one, [&](size_t at) HWY_ATTR {
    for (size_t line = 0; line < 4 * lanes; line += kFloatsPerCacheLine) {
      hwy::Prefetch(weights + at + line + kPrefetchDistance);
    }
    for (size_t vector = 0; vector < 4; ++vector) track(at + vector * lanes);
    four(at);
  });
  const auto below = hn::BitCast(di, hn::Xor(negative, hn::Set(du, kSignBit)));
  const auto largest = [&](auto bits) HWY_ATTR {
    return hn::GetLane(hn::BitCast(d, hn::MaxOfLanes(di, bits)));
  };
  if (peak_only) return {0, largest(hn::Max(positive, below))};
  return {largest(below), largest(positive)};
}

template <class D>
HWY_INLINE Range find_range(D d, const float* weights, size_t count) {
  const auto nothing = [](size_t /*at*/) {};
  return sweep_range(d, weights, count, false, nothing, nothing);
}

// Calls sweep(one, four) with visitors for cover() that encode the group.
// Setting the quotient's lowest bit moves exact halves away from zero, and carries no other value
// across a half.
template <bool kMayClip, class D, class Narrower, class Sweep>
HWY_INLINE void encode_group(D d, const float* weights, const Grid& grid, float largest_code,
                             const Narrower& narrower, uint8_t* codes, const Sweep& sweep) {
  const hn::RebindToUnsigned<D> du;
  const size_t lanes = hn::Lanes(d);
  const auto lowest_bit = hn::BitCast(d, hn::Set(du, 1));
  const auto low = hn::Set(d, kIntegerBase);
  const auto high = hn::Set(d, kIntegerBase + largest_code);
  const auto scale = hn::Set(d, grid.scale);
  const auto divisor =
      kMayClip ? hn::IfThenElse(hn::Eq(scale, hn::Zero(d)), hn::Inf(d), scale) : scale;
  const auto shift = hn::Add(low, hn::Set(d, grid.zero));
  const auto code = [&](size_t at) HWY_ATTR {
    const auto steps = hn::Or(hn::Div(hn::LoadU(d, weights + at), divisor), lowest_bit);
    const auto rounded = hn::Add(steps, shift);
    return hn::BitCast(du, kMayClip ? hn::Min(hn::Max(rounded, low), high) : rounded);
  };
  sweep([&](size_t at) HWY_ATTR { narrower.store_one(code(at), Narrower::place_of(codes, at)); },
        [&](size_t at) HWY_ATTR {
          narrower.store_four(code(at), code(at + lanes), code(at + 2 * lanes),
                              code(at + 3 * lanes), Narrower::place_of(codes, at));
        });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
