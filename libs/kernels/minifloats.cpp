#include "kernels/minifloats.hpp"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/minifloats.cpp"
#include <hwy/foreach_target.h>

#include "kernels/blocks/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

constexpr int kMantissaBits = 23;

// Calls visit(d, group, first, count) for each group's whole vectors, and for what is left of it.
template <class Visit>
HWY_INLINE void for_each_run(size_t count, size_t group, const Visit& visit) {
  const size_t lanes = hn::Lanes(GroupFloats());
  for (size_t first = 0, index = 0; first < count; first += group, ++index) {
    const size_t size = std::min(group, count - first);
    const size_t whole = size / lanes * lanes;
    if (HWY_LIKELY(whole > 0)) visit(GroupFloats(), index, first, whole);
    if (HWY_UNLIKELY(whole < size)) visit(OneFloat(), index, first + whole, size - whole);
  }
}

// The power of two around which FP32 has the spacing that `type` has around `size`, plus `steps`.
template <class D>
HWY_INLINE auto spacer_bits(D /*d*/, hn::Vec<D> size, Minifloat type, int steps = 0) {
  const hn::RebindToSigned<D> di;
  const auto exponent = hn::Max(hn::And(hn::BitCast(di, size), hn::Set(di, 0x7F800000)),
                                hn::Set(di, (type.least_exponent + 127) << kMantissaBits));
  const int shift = kMantissaBits - static_cast<int>(type.mantissa_bits);
  return hn::Add(exponent, hn::Set(di, (shift << kMantissaBits) + steps));
}

// Also takes NaN to the limit, on every target.
template <class V>
HWY_INLINE V at_most(V value, V limit) {
  return hn::IfThenElse(hn::Lt(value, limit), value, limit);
}

}  // namespace

HWY_FLATTEN void find_all_peaks(std::span<const float> weights, size_t group, float* peaks) {
  std::fill_n(peaks, (weights.size() + group - 1) / group, 0.0F);
  for_each_run(weights.size(), group, [&](auto d, size_t index, size_t at, size_t count) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> di;
    auto bits = hn::Set(di, std::bit_cast<int32_t>(peaks[index]));  // These cannot lose a NaN.
    for (const size_t end = at + count; at < end; at += hn::Lanes(d)) {
      bits = hn::Max(bits, hn::BitCast(di, hn::Abs(hn::LoadU(d, &weights[at]))));
    }
    peaks[index] = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(di, bits)));
  });
}

HWY_FLATTEN void round_to_small(std::span<const float> weights, size_t group, const float* scales,
                                Minifloat type, int dropped, uint8_t* codes) {
  const int mantissa = static_cast<int>(type.mantissa_bits);
  const int least_spacer = (type.least_exponent + 127 + kMantissaBits - mantissa) << mantissa;
  // Only the low byte of a sum is kept, so the spacer's own low byte can count the binades from 0.
  const int to_least = -least_spacer & 0xFF;
  const int below = (1 << dropped) - 1;
  for_each_run(weights.size(), group, [=](auto d, size_t index, size_t at, size_t count) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> di;
    const hn::Rebind<uint8_t, decltype(d)> bytes;
    const auto scale = hn::Set(d, scales[index]);
    const auto largest = hn::BitCast(di, hn::Set(d, type.largest));
    for (const size_t end = at + count; at < end; at += hn::Lanes(d)) {
      const auto weight = hn::LoadU(d, weights.data() + at);
      // As an integer, NaN is above the limit.
      auto bits = hn::Min(hn::BitCast(di, hn::Abs(hn::Div(weight, scale))), largest);
      const auto odd = hn::And(hn::ShiftRightSame(bits, dropped), hn::Set(di, below & 1));
      bits = hn::And(hn::Add(hn::Add(bits, odd), hn::Set(di, below / 2)), hn::Set(di, ~below));
      const auto size = hn::BitCast(d, bits);
      const auto spacer = spacer_bits(d, size, type, to_least);
      const auto steps = hn::BitCast(di, hn::Add(size, hn::BitCast(d, spacer)));
      const auto binades = hn::ShiftRightSame(spacer, kMantissaBits - mantissa);
      const auto code =
          hn::OrAnd(hn::Add(steps, binades), hn::BroadcastSignBit(hn::BitCast(di, weight)),
                    hn::Set(di, 1 << (type.bits - 1)));
      hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), code)),
                 bytes, codes + at);
    }
  });
}

HWY_FLATTEN void scale_small(Bytes codes, size_t group, const float* scales, Minifloat type,
                             float* weights) {
  const int mantissa = static_cast<int>(type.mantissa_bits);
  const int sign_bit = static_cast<int>(type.bits) - 1;
  const int bias = (type.least_exponent + 126) << kMantissaBits;
  const auto least_step =
      std::bit_cast<float>((type.least_exponent + 127 - mantissa) << kMantissaBits);
  for_each_run(codes.size(), group, [=](auto d, size_t index, size_t at, size_t count) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> di;
    for (const size_t end = at + count; at < end; at += hn::Lanes(d)) {
      const auto code =
          hn::PromoteTo(di, hn::LoadU(hn::Rebind<uint8_t, decltype(d)>(), codes.data() + at));
      const auto low = hn::And(code, hn::Set(di, (1 << sign_bit) - 1));
      const auto normal =
          hn::Add(hn::ShiftLeftSame(low, kMantissaBits - mantissa), hn::Set(di, bias));
      auto size = hn::IfThenElse(hn::RebindMask(d, hn::Lt(low, hn::Set(di, 1 << mantissa))),
                                 hn::Mul(hn::ConvertTo(d, low), hn::Set(d, least_step)),
                                 hn::BitCast(d, normal));
      size = hn::IfThenElse(hn::Gt(size, hn::Set(d, type.largest)), hn::NaN(d), size);
      const auto sign = hn::BitCast(d, hn::ShiftLeftSame(hn::Xor(code, low), 31 - sign_bit));
      hn::StoreU(hn::Mul(hn::Or(size, sign), hn::Set(d, scales[index])), d, weights + at);
    }
  });
}

HWY_FLATTEN void measure_small(std::span<const float> weights, size_t group, const float* scales,
                               const float* units, Minifloat type, uint32_t* errors,
                               const float* importance) {
  const float resolution = 2048 / type.largest;
  const float most = 0x1p30F / static_cast<float>(group);
  std::fill_n(errors, (weights.size() + group - 1) / group, 0);
  for_each_run(weights.size(), group, [=](auto d, size_t index, size_t at, size_t count) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> di;
    const auto inverse = hn::Set(d, 1 / scales[index]);
    const auto in_units = hn::Set(d, scales[index] / units[index] * resolution);
    auto sums = hn::Zero(di);
    for (const size_t end = at + count; at < end; at += hn::Lanes(d)) {
      const auto exact = hn::Mul(hn::Abs(hn::LoadU(d, weights.data() + at)), inverse);
      const auto size = at_most(exact, hn::Set(d, type.largest));
      const auto spacer = hn::BitCast(d, spacer_bits(d, size, type));
      const auto error = hn::Mul(hn::Sub(exact, hn::Sub(hn::Add(size, spacer), spacer)), in_units);
      auto square = hn::Mul(error, error);
      if (importance != nullptr) square = hn::Mul(square, hn::LoadU(d, importance + at));
      sums = hn::Add(sums, hn::NearestInt(at_most(square, hn::Set(d, most))));
    }
    errors[index] += static_cast<uint32_t>(hn::GetLane(hn::SumOfLanes(di, sums)));
  });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(find_all_peaks);
HWY_EXPORT(round_to_small);
HWY_EXPORT(scale_small);
HWY_EXPORT(measure_small);

void find_peaks(std::span<const float> weights, size_t group, float* peaks) {
  HWY_DYNAMIC_DISPATCH(find_all_peaks)(weights, group, peaks);
}

void round_to_minifloats(std::span<const float> weights, size_t group, const float* scales,
                         Minifloat type, unsigned dropped_bits, uint8_t* codes) {
  const auto dropped = static_cast<int>(dropped_bits);
  HWY_DYNAMIC_DISPATCH(round_to_small)(weights, group, scales, type, dropped, codes);
}

void scale_minifloats(Bytes codes, size_t group, const float* scales, Minifloat type,
                      float* weights) {
  HWY_DYNAMIC_DISPATCH(scale_small)(codes, group, scales, type, weights);
}

void measure_minifloats(std::span<const float> weights, size_t group, const float* scales,
                        const float* units, Minifloat type, uint32_t* errors,
                        const float* importance) {
  HWY_DYNAMIC_DISPATCH(measure_small)(weights, group, scales, units, type, errors, importance);
}

}  // namespace tbq
#endif
