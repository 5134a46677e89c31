#include "kernels/widen.hpp"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/widen.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

constexpr uint16_t kF16Exponent = 0x7C00;
// The CPU's own prefetcher stops at the end of each page.
constexpr size_t kBytesAhead = 4096;

template <class D>
HWY_INLINE auto load_halves(D /*d*/, const uint8_t* from) {
  const hn::Rebind<uint16_t, D> halves;
  hwy::Prefetch(from + kBytesAhead);
  return hn::LoadU(halves, reinterpret_cast<const uint16_t*>(from));
}

// Targets disagree about infinities and NaNs, so those are set by hand.
void repair_f16_specials(const uint8_t* from, std::span<float> out) {
  for (size_t at = 0; at < out.size(); ++at) {
    const uint32_t half = load<uint16_t>(from + 2 * at);
    if ((half & kF16Exponent) != kF16Exponent) continue;
    out[at] = std::bit_cast<float>((half & 0x8000) << 16 | 0x7F800000 | (half & 0x3FF) << 13);
  }
}

template <class D>
void widen_f16(D d, const uint8_t* from, std::span<float> out) {
  const hn::Rebind<uint16_t, D> halves;
  const auto exponent = hn::Set(halves, kF16Exponent);
  auto largest = hn::Zero(halves);
  float* const to = out.data();
  cover(d, out.size(), [&](size_t at) HWY_ATTR {
    const auto bits = load_halves(d, from + 2 * at);
    largest = hn::Max(largest, hn::And(bits, exponent));
    const auto values = hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits);
    hn::StoreU(hn::PromoteTo(d, values), d, to + at);
  });
  if (!hn::AllFalse(halves, hn::Eq(largest, exponent))) repair_f16_specials(from, out);
}

template <class D>
void widen_bf16(D d, const uint8_t* from, std::span<float> out) {
  float* const to = out.data();
  cover(d, out.size(), [&](size_t at) HWY_ATTR {
    const auto bits = hn::PromoteTo(hn::RebindToUnsigned<D>(), load_halves(d, from + 2 * at));
    hn::StoreU(hn::BitCast(d, hn::ShiftLeft<16>(bits)), d, to + at);
  });
}

}  // namespace

HWY_FLATTEN void widen_floats(FloatType type, const uint8_t* from, std::span<float> out) {
  if (type == FloatType::F32) {
    std::memcpy(out.data(), from, out.size_bytes());
  } else if (type == FloatType::F64) {
    // Highway's emulated DemoteTo turns infinity into a finite number.
    for (size_t at = 0; at < out.size(); ++at) {
      out[at] = static_cast<float>(load<double>(from + 8 * at));
    }
  } else {
    with_fitting_vectors(out.size(), [&](auto d) HWY_ATTR {
      type == FloatType::F16 ? widen_f16(d, from, out) : widen_bf16(d, from, out);
    });
  }
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(widen_floats);

void widen(FloatType type, Bytes stored, std::span<float> out) {
  if (!out.empty()) HWY_DYNAMIC_DISPATCH(widen_floats)(type, stored.data(), out);
}

}  // namespace tbq
#endif
