#include "kernels/blocks/levels.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blocks/levels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/blocks/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

// A table's levels in rising order: past boundary i, the code changes by change[i].
struct Ladder {
  explicit Ladder(const std::array<int8_t, 16>& table) {
    std::array<uint8_t, 16> codes;
    std::ranges::iota(codes, 0);
    std::ranges::sort(codes, {}, [&](uint8_t code) { return std::pair(table[code], code); });
    first_code = codes[0];
    for (size_t step = 0, from = codes[0]; step < 15; ++step) {
      const uint8_t to = codes[step + 1];
      if (table[to] == table[from]) continue;
      const float middle = static_cast<float>(table[from] + table[to]) / 2;
      boundary[step] = middle < 0 ? std::nextafter(middle, 2 * middle) : middle;
      change[step] = to - static_cast<int32_t>(std::exchange(from, to));
    }
  }

  int32_t first_code;
  std::array<float, 15> boundary{};
  std::array<int32_t, 15> change{};
};

// Stores code_of(weight in steps) for every weight.
template <class CodeOf>
HWY_INLINE void round_groups(std::span<const float> weights, size_t group, const float* inverses,
                             const float* offsets, uint8_t* codes, const CodeOf& code_of) {
  const GroupFloats d;
  const hn::Rebind<uint8_t, GroupFloats> bytes;
  const float* from = weights.data();
  for (size_t index = 0; index < weights.size() / group; ++index) {
    const auto inverse = hn::Set(d, inverses[index]);
    const auto offset = hn::Set(d, offsets != nullptr ? offsets[index] : 0);
    for (const float* end = from + group; from < end; from += hn::Lanes(d), codes += hn::Lanes(d)) {
      hwy::Prefetch(from + weights.size());
      const auto code = code_of(hn::Mul(hn::Add(hn::LoadU(d, from), offset), inverse));
      hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<GroupFloats>(), code)),
                 bytes, codes);
    }
  }
}

}  // namespace

HWY_FLATTEN bool extremes_of_groups(std::span<const float> weights, float limit, float* lows,
                                    float* highs) {
  constexpr size_t kGroup = 32;
  const GroupFloats d;
  const hn::RebindToSigned<GroupFloats> di;
  auto largest = hn::Zero(di);  // As bits, which unlike floats cannot lose a NaN.
  for (size_t index = 0; index < weights.size() / kGroup; ++index) {
    const float* const from = &weights[index * kGroup];
    auto low = hn::LoadU(d, from);
    auto high = low;
    for (size_t at = 0; at < kGroup; at += hn::Lanes(d)) {
      const auto values = hn::LoadU(d, from + at);
      low = hn::Min(low, values);
      high = hn::Max(high, values);
      largest = hn::Max(largest, hn::BitCast(di, hn::Abs(values)));
    }
    lows[index] = hn::GetLane(hn::MinOfLanes(d, low));
    highs[index] = hn::GetLane(hn::MaxOfLanes(d, high));
  }
  return hn::GetLane(hn::MaxOfLanes(di, largest)) <= std::bit_cast<int32_t>(limit);
}

HWY_FLATTEN void round_all(std::span<const float> weights, size_t group, Levels levels,
                           const float* scales, const float* offsets, uint8_t* codes) {
  const GroupFloats d;
  const hn::RebindToSigned<GroupFloats> di;
  // 0 for a scale too small to have an inverse, so that no code depends on an infinity.
  PerGroup all_inverses;
  float* const inverses = all_inverses.data();
  with_fitting_vectors(weights.size() / group, [&](auto any) HWY_ATTR {
    cover(any, weights.size() / group, [&](size_t at) HWY_ATTR {
      const auto scale = hn::LoadU(any, scales + at);
      const auto has_inverse = hn::Gt(hn::Abs(scale), hn::Set(any, 0x1p-128F));
      hn::StoreU(hn::IfThenElseZero(has_inverse, hn::Div(hn::Set(any, 1), scale)), any,
                 inverses + at);
    });
  });
  const auto within = [&](auto value, float low, float high) HWY_ATTR {
    return hn::ConvertTo(di, hn::Min(hn::Max(value, hn::Set(d, low)), hn::Set(d, high)));
  };
  if (levels.table != nullptr) {
    const Ladder ladder(*levels.table);
    round_groups(weights, group, inverses, offsets, codes, [&](auto steps) HWY_ATTR {
      auto code = hn::Set(di, ladder.first_code);
      for (size_t step = 0; step < ladder.boundary.size(); ++step) {
        const auto is_past = hn::RebindMask(di, hn::Gt(steps, hn::Set(d, ladder.boundary[step])));
        code = hn::IfThenElse(is_past, hn::Add(code, hn::Set(di, ladder.change[step])), code);
      }
      return code;
    });
  } else if (levels.ties_away_from_zero) {
    round_groups(weights, group, inverses, offsets, codes, [&](auto steps) HWY_ATTR {
      const auto nearly_half = hn::CopySignToAbs(hn::Set(d, 0.5F - 0x1p-25F), steps);
      return hn::Add(within(hn::Add(steps, nearly_half), levels.lowest(), levels.highest()),
                     hn::Set(di, static_cast<int32_t>(levels.zero)));
    });
  } else {
    round_groups(weights, group, inverses, offsets, codes, [&](auto steps) HWY_ATTR {
      return within(hn::Add(steps, hn::Set(d, 0.5F - levels.lowest())), 0,
                    static_cast<float>(levels.count - 1));
    });
  }
}

HWY_FLATTEN void scale_all(Bytes codes, size_t group, Levels levels, const float* scales,
                           const float* offsets, float* weights) {
  const GroupFloats d;
  const hn::RebindToSigned<GroupFloats> di;
  for (size_t index = 0, at = 0; at < codes.size(); ++index) {
    const auto scale = hn::Set(d, scales[index]);
    const auto offset = hn::Set(d, offsets != nullptr ? offsets[index] : 0);
    for (const size_t end = at + group; at < end; at += hn::Lanes(d)) {
      const auto code =
          hn::PromoteTo(di, hn::LoadU(hn::Rebind<uint8_t, GroupFloats>(), &codes[at]));
      const auto level = levels.table != nullptr
                             ? look_up(d, *levels.table, code)
                             : hn::Add(hn::ConvertTo(d, code), hn::Set(d, levels.lowest()));
      hn::StoreU(hn::Sub(hn::Mul(scale, level), offset), d, weights + at);
    }
  }
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(extremes_of_groups);
HWY_EXPORT(round_all);
HWY_EXPORT(scale_all);

bool find_extremes(std::span<const float> weights, float limit, float* lows, float* highs) {
  return HWY_DYNAMIC_DISPATCH(extremes_of_groups)(weights, limit, lows, highs);
}

void round_to_levels(std::span<const float> weights, size_t group, const Levels& levels,
                     const float* scales, const float* offsets, uint8_t* codes) {
  HWY_DYNAMIC_DISPATCH(round_all)(weights, group, levels, scales, offsets, codes);
}

void scale_levels(Bytes codes, size_t group, const Levels& levels, const float* scales,
                  const float* offsets, float* weights) {
  HWY_DYNAMIC_DISPATCH(scale_all)(codes, group, levels, scales, offsets, weights);
}

}  // namespace tbq
#endif
