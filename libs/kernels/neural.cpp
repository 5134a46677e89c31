#include "kernels/neural.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/neural.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runs-inl.hpp"
// After Highway's own header.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

// Calls visit(d, position) once for each place: in whole vectors, and then one by one.
template <class Visit>
HWY_INLINE void each(size_t count, const Visit& visit) {
  size_t at = 0;
  for (const WideFloats d; at + hn::Lanes(d) <= count; at += hn::Lanes(d)) visit(d, at);
  for (; at < count; ++at) visit(OneFloat(), at);
}

template <class Term>
HWY_INLINE float sum_of(size_t count, const Term& term) {
  const WideFloats d;
  auto sums = hn::Zero(d);
  size_t at = 0;
  for (; at + hn::Lanes(d) <= count; at += hn::Lanes(d)) sums = hn::Add(sums, term(d, at));
  float sum = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; at < count; ++at) sum += hn::GetLane(term(OneFloat(), at));
  return sum;
}

// Kept from subnormal results, which would slow every product that they enter.
template <class D>
HWY_INLINE hn::Vec<D> bounded_exp(D d, hn::Vec<D> power) {
  return hn::Exp(d, hn::Min(hn::Max(power, hn::Set(d, -60)), hn::Set(d, 60)));
}

}  // namespace

HWY_FLATTEN float dot_of(const float* left, const float* right, size_t count) {
  return sum_of(count, [&](auto d, size_t at) HWY_ATTR {
    return hn::Mul(hn::LoadU(d, left + at), hn::LoadU(d, right + at));
  });
}

HWY_FLATTEN void blend_all(float* values, size_t count, float kept, const float* added,
                           float share) {
  each(count, [&](auto d, size_t at) HWY_ATTR {
    auto sum = hn::Mul(hn::LoadU(d, values + at), hn::Set(d, kept));
    if (added != nullptr) sum = hn::MulAdd(hn::LoadU(d, added + at), hn::Set(d, share), sum);
    hn::StoreU(sum, d, values + at);
  });
}

HWY_FLATTEN void normalize_all(const float* values, const float* gains, size_t count, float epsilon,
                               float* out) {
  const float factor =
      1 / std::sqrt(dot_of(values, values, count) / static_cast<float>(count) + epsilon);
  each(count, [&](auto d, size_t at) HWY_ATTR {
    const auto scaled = hn::Mul(hn::LoadU(d, values + at), hn::Set(d, factor));
    hn::StoreU(hn::Mul(scaled, hn::LoadU(d, gains + at)), d, out + at);
  });
}

HWY_FLATTEN void rotate_all(float* head, size_t pairs, const float* cosines, const float* sines) {
  each(pairs, [&](auto d, size_t at) HWY_ATTR {
    const auto x = hn::LoadU(d, head + at), y = hn::LoadU(d, head + pairs + at);
    const auto cosine = hn::LoadU(d, cosines + at), sine = hn::LoadU(d, sines + at);
    hn::StoreU(hn::NegMulAdd(y, sine, hn::Mul(x, cosine)), d, head + at);
    hn::StoreU(hn::MulAdd(x, sine, hn::Mul(y, cosine)), d, head + pairs + at);
  });
}

// Both are x * sigmoid(x * (a + b * x * x)).
HWY_FLATTEN void activate_all(bool is_gelu, float* gates, const float* ups, size_t count) {
  const float a = is_gelu ? 1.5957691216F : 1;
  const float b = is_gelu ? a * 0.044715F : 0;
  each(count, [&](auto d, size_t at) HWY_ATTR {
    const auto x = hn::LoadU(d, gates + at);
    const auto power = hn::Mul(x, hn::MulAdd(hn::Mul(x, hn::Set(d, -b)), x, hn::Set(d, -a)));
    const auto gate = hn::Div(x, hn::Add(hn::Set(d, 1), bounded_exp(d, power)));
    hn::StoreU(hn::Mul(gate, hn::LoadU(d, ups + at)), d, gates + at);
  });
}

HWY_FLATTEN void cap_all(float* values, size_t count, float scale, float cap) {
  each(count, [&](auto d, size_t at) HWY_ATTR {
    const auto x = hn::Mul(hn::LoadU(d, values + at), hn::Set(d, scale / cap));
    const auto bounded = hn::Min(hn::Max(x, hn::Set(d, -20)), hn::Set(d, 20));
    hn::StoreU(hn::Mul(hn::Tanh(d, bounded), hn::Set(d, cap)), d, values + at);
  });
}

HWY_FLATTEN float softmax_all(float* values, size_t count) {
  const float top = with_fitting_vectors(count, [&](auto d) HWY_ATTR {
    auto tops = hn::LoadU(d, values);
    cover(d, count, [&](size_t at) HWY_ATTR { tops = hn::Max(tops, hn::LoadU(d, values + at)); });
    return hn::GetLane(hn::MaxOfLanes(d, tops));
  });
  const float sum = sum_of(count, [&](auto d, size_t at) HWY_ATTR {
    const auto share = bounded_exp(d, hn::Sub(hn::LoadU(d, values + at), hn::Set(d, top)));
    hn::StoreU(share, d, values + at);
    return share;
  });
  blend_all(values, count, 1 / sum, nullptr, 0);
  return top + std::log(sum);
}

HWY_FLATTEN void sum_all_rows(std::span<const float> shares, const uint16_t* rows, size_t stride,
                              std::span<float> out) {
  with_fitting_vectors(out.size(), [&](auto d) HWY_ATTR {
    const auto add = [&](auto sum, size_t row, size_t at) HWY_ATTR {
      const auto bits = hn::LoadU(hn::Rebind<uint16_t, decltype(d)>(), rows + row * stride + at);
      const auto wide = hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<decltype(d)>(), bits));
      return hn::MulAdd(hn::BitCast(d, wide), hn::Set(d, shares[row]), sum);
    };
    const size_t lanes = hn::Lanes(d);
    cover(
        d, out.size(),
        [&](size_t at) HWY_ATTR {
          auto even = hn::Zero(d), odd = even;
          for (size_t row = 0; row < shares.size(); row += 2) {
            even = add(even, row, at);
            if (row + 1 < shares.size()) odd = add(odd, row + 1, at);
          }
          hn::StoreU(hn::Add(even, odd), d, &out[at]);
        },
        [&](size_t at) HWY_ATTR {
          auto first = hn::Zero(d), second = first, third = first, fourth = first;
          for (size_t row = 0; row < shares.size(); ++row) {
            first = add(first, row, at);
            second = add(second, row, at + lanes);
            third = add(third, row, at + 2 * lanes);
            fourth = add(fourth, row, at + 3 * lanes);
          }
          hn::StoreU(first, d, &out[at]);
          hn::StoreU(second, d, &out[at + lanes]);
          hn::StoreU(third, d, &out[at + 2 * lanes]);
          hn::StoreU(fourth, d, &out[at + 3 * lanes]);
        });
  });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(dot_of);
HWY_EXPORT(blend_all);
HWY_EXPORT(normalize_all);
HWY_EXPORT(rotate_all);
HWY_EXPORT(activate_all);
HWY_EXPORT(cap_all);
HWY_EXPORT(softmax_all);
HWY_EXPORT(sum_all_rows);

float dot(std::span<const float> left, std::span<const float> right) {
  return HWY_DYNAMIC_DISPATCH(dot_of)(left.data(), right.data(), left.size());
}

void blend(std::span<float> values, float kept, std::span<const float> added, float share) {
  if (kept == 1 && added.empty()) return;
  const float* const from = added.empty() ? nullptr : added.data();
  HWY_DYNAMIC_DISPATCH(blend_all)(values.data(), values.size(), kept, from, share);
}

void normalize(std::span<const float> values, std::span<const float> gains, float epsilon,
               std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(normalize_all)(values.data(), gains.data(), out.size(), epsilon, out.data());
}

void rotate(float* head, std::span<const float> cosines, const float* sines) {
  HWY_DYNAMIC_DISPATCH(rotate_all)(head, cosines.size(), cosines.data(), sines);
}

void activate(Activation activation, std::span<float> gates, const float* ups) {
  const bool is_gelu = activation == Activation::TanhGelu;
  HWY_DYNAMIC_DISPATCH(activate_all)(is_gelu, gates.data(), ups, gates.size());
}

void scale_and_cap(std::span<float> values, float scale, float cap) {
  if (cap == 0) return blend(values, scale);
  HWY_DYNAMIC_DISPATCH(cap_all)(values.data(), values.size(), scale, cap);
}

float softmax(std::span<float> values) {
  return HWY_DYNAMIC_DISPATCH(softmax_all)(values.data(), values.size());
}

void sum_rows(std::span<const float> shares, const uint16_t* rows, size_t stride,
              std::span<float> out) {
  HWY_DYNAMIC_DISPATCH(sum_all_rows)(shares, rows, stride, out);
}

}  // namespace tbq
#endif
