// Rounds vectors of floats to 16 bits, once per Highway target. Highway's own conversions truncate
// on some targets and round on others.
#if defined(TBQ_KERNELS_HALF_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TBQ_KERNELS_HALF_INL
#undef TBQ_KERNELS_HALF_INL
#else
#define TBQ_KERNELS_HALF_INL
#endif

#include "kernels/half.hpp"
#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {

// The floats' bits, shifted right with ties to even.
template <int kDropped, class D>
HWY_INLINE auto without_low_bits(D /*d*/, hn::Vec<D> floats) {
  const hn::RebindToUnsigned<D> du;
  const auto bits = hn::BitCast(du, floats);
  const auto odd = hn::And(hn::ShiftRight<kDropped>(bits), hn::Set(du, 1));
  return hn::ShiftRight<kDropped>(
      hn::Add(hn::Add(bits, odd), hn::Set(du, (1U << (kDropped - 1)) - 1)));
}

template <class D>
HWY_INLINE auto f16_bits(D d, hn::Vec<D> floats) {
  const hn::RebindToUnsigned<D> du;
  const auto size = hn::Abs(floats);
  const auto normal = hn::Sub(without_low_bits<13>(d, size), hn::Set(du, (127 - 15) << 10));
  // From 0.5 up, FP32 has the spacing of subnormal FP16.
  const auto half = hn::Set(d, 0.5F);
  const auto subnormal = hn::Sub(hn::BitCast(du, hn::Add(size, half)), hn::BitCast(du, half));
  const auto is_small = hn::RebindMask(du, hn::Lt(size, hn::Set(d, kSmallestNormalF16)));
  const auto sign = hn::ShiftRight<16>(hn::BitCast(du, hn::Xor(floats, size)));
  return hn::Or(sign, hn::IfThenElse(is_small, subnormal, normal));
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
