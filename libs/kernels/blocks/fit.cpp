#include "kernels/blocks/fit.hpp"

#include <algorithm>

#include "kernels/half.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blocks/fit.cpp"
#include <hwy/foreach_target.h>

#include "kernels/blocks/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

// Groups are taken 16 at a time, and turned so that each lane is one group. No sum then runs across
// lanes, so the result is the same at every vector width.
constexpr size_t kGroups = 16;
constexpr size_t kLargestGroup = 32;
constexpr float kEvennessWithImportance = 8;

using V = hn::Vec<GroupFloats>;
using Lanes = std::array<float, kGroups>;
using Sheet = std::array<float, kGroups * kLargestGroup>;

HWY_INLINE V all(float value) { return hn::Set(GroupFloats(), value); }
HWY_INLINE V at(const float* from) { return hn::LoadU(GroupFloats(), from); }
HWY_INLINE void put(V values, float* to) { hn::StoreU(values, GroupFloats(), to); }
HWY_INLINE V within(V value, V low, V high) { return hn::Min(hn::Max(value, low), high); }

HWY_INLINE V quotient_or_zero(V top, V bottom) {
  return hn::IfThenElseZero(hn::Gt(hn::Abs(bottom), all(1e-30F)), hn::Div(top, bottom));
}

// Moves the values at even places before those at odd ones.
template <class D>
HWY_INLINE void unzip(D d, const float* HWY_RESTRICT from, size_t count, float* HWY_RESTRICT to) {
  for (size_t place = 0; place < count / 2; place += hn::Lanes(d)) {
    const auto low = hn::LoadU(d, from + 2 * place);
    const auto high = hn::LoadU(d, from + 2 * place + hn::Lanes(d));
    if constexpr (hn::MaxLanes(D()) == 1) {
      put(low, to + place);
      put(high, to + count / 2 + place);
    } else {
      // Unqualified, since the scalar target lacks them.
      put(ConcatEven(d, high, low), to + place);
      put(ConcatOdd(d, high, low), to + count / 2 + place);
    }
  }
}

// Weight j of group g goes to j * kGroups + g. Groups past `count` weights are zeros.
template <size_t kGroup>
HWY_INLINE void turn(const float* from, size_t count, Sheet& to) {
  constexpr size_t kAll = kGroups * kGroup;
  alignas(64) std::array<Sheet, 2> spare;
  if (count < kAll) {
    std::fill(std::copy_n(from, count, spare[1].begin()), spare[1].end(), 0.0F);
    from = spare[1].data();
  }
  for (size_t apart = 2, round = 0; apart <= kGroup; apart *= 2, ++round) {
    float* const next = apart == kGroup ? to.data() : spare[round % 2].data();
    unzip(GroupFloats(), from, kAll, next);
    from = next;
  }
}

// Rounded up, so that the largest multiple reaches what it has to.
float unit_for(float exact) {
  const float size = std::min(std::abs(exact) + kSmallestF16 / 2, kLargestF16);
  return exact == 0 ? 0
                    : std::copysign(std::max(round_to(FloatType::F16, size), kSmallestF16), exact);
}

// For IQ4's uneven table. This cubic is within an eighth of a step of the table's inverse, which is
// close enough to choose a scale by.
HWY_INLINE V near_table_level(V steps, const std::array<int8_t, 16>& table) {
  const V t = within(steps, all(table.front()), all(table.back()));
  const V curve =
      hn::Add(hn::Mul(hn::Add(hn::Mul(t, all(-1.493e-06F)), all(-1.203e-05F)), t), all(0.08174F));
  const V index = hn::Add(hn::Add(hn::Mul(curve, t), all(7.904F)), all(0x1.8p23F));
  return look_up(GroupFloats(), table, hn::BitCast(hn::RebindToSigned<GroupFloats>(), index));
}

enum class Shape { Even, EvenWithOffset, Table };

template <size_t kGroup, Shape kShape>
class Fitter {
 public:
  Fitter(const GroupLayout& layout, const GridSearch& search)
      : layout_(layout), search_(search), has_multiples_(layout.groups_in_block > 1) {}

  // For up to kGroups groups, of which the first is number `first` of the tile.
  void fit(const float* weights, const float* importance, size_t count, size_t first,
           TileScales& out) {
    turn<kGroup>(weights, count, values_);
    if (importance != nullptr) turn<kGroup>(importance, count, costs_);
    for (size_t lane = 0; lane < kGroups; lane += hn::Lanes(GroupFloats())) {
      weigh(lane, importance != nullptr);
    }
    choose_units(first, out);
    for (size_t lane = 0; lane < kGroups; lane += hn::Lanes(GroupFloats())) {
      has_multiples_ ? search(lane, &out.multiple[first], &out.offset_multiple[first])
                     : search(lane, &out.unit[first], &out.offset_unit[first]);
    }
    if (importance != nullptr) refit_units(first, out);
  }

 private:
  static constexpr bool kHasOffset = kShape == Shape::EvenWithOffset;

  // Finds each group's range and the cost of each weight's error. With an offset, it also moves
  // the weighted mean to zero, which keeps the sums from cancelling.
  void weigh(size_t lane, bool has_importance) {
    V low = all(kLargestF16), high = all(-kLargestF16), size = all(0);
    for (size_t place = lane; place < kGroups * kGroup; place += kGroups) {
      low = hn::Min(low, at(&values_[place]));
      high = hn::Max(high, at(&values_[place]));
      size = hn::Add(size, hn::Abs(at(&values_[place])));
    }
    // Costs have the unit 1, whatever the weights' size.
    const V per_size = quotient_or_zero(all(kGroup), size);
    const V evenness = all(has_importance ? kEvennessWithImportance : search_.evenness);
    V total = all(0), moment = all(0);
    for (size_t place = lane; place < kGroups * kGroup; place += kGroups) {
      V cost = hn::Add(hn::Mul(hn::Abs(at(&values_[place])), per_size), evenness);
      if (has_importance) cost = hn::Mul(cost, at(&costs_[place]));
      put(cost, &costs_[place]);
      if constexpr (!kHasOffset) continue;
      total = hn::Add(total, cost);
      moment = hn::Add(moment, hn::Mul(cost, at(&values_[place])));
    }
    if constexpr (kHasOffset) {
      const V mean = quotient_or_zero(moment, total);
      for (size_t place = lane; place < kGroups * kGroup; place += kGroups) {
        put(hn::Sub(at(&values_[place]), mean), &values_[place]);
      }
      put(mean, &mean_[lane]);
      put(total, &total_[lane]);
      // An offset that is a multiple cannot be negative.
      if (has_multiples_) low = hn::IfThenElseZero(hn::Lt(low, all(0)), low);
      put(low, &low_[lane]);
      put(hn::Sub(high, low), &span_[lane]);
    } else {
      put(hn::IfThenElse(hn::Gt(high, hn::Neg(low)), high, low), &span_[lane]);
    }
  }

  void choose_units(size_t first, TileScales& out) {
    const Trial widest = search_.widest;
    const size_t size = layout_.groups_in_block;
    if (size < 2) return;
    for (size_t begin = 0; begin < kGroups; begin += size) {
      float span = 0;
      float depth = 0;
      for (size_t group = begin; group < begin + size; ++group) {
        span = std::abs(span_[group]) > std::abs(span) ? span_[group] : span;
        if constexpr (kHasOffset) depth = std::max(depth, -low_[group]);
      }
      const float steps =
          kHasOffset ? layout_.levels.highest() + widest.first + widest.second : widest.first;
      // Signed multiples reach one further below zero.
      const float unit =
          unit_for(span / (steps * (kHasOffset ? search_.most_multiple : search_.least_multiple)));
      const float offset_unit =
          kHasOffset ? unit_for(depth * (1 - 2 * widest.first / steps) / search_.most_multiple) : 0;
      out.unit[(first + begin) / size] = unit;
      out.offset_unit[(first + begin) / size] = offset_unit;
      std::fill_n(&unit_[begin], size, unit);
      std::fill_n(&offset_unit_[begin], size, offset_unit);
    }
  }

  // One column can outweigh all others of its block a million times, and then has to be hit more
  // closely than whole multiples do. So the offsets' unit, or else the scales', moves to fit best.
  void refit_units(size_t first, TileScales& out) const {
    const size_t size = layout_.groups_in_block;
    if (size < 2) return;
    const float* const multiples = &(kHasOffset ? out.offset_multiple : out.multiple)[first];
    for (size_t begin = 0; begin < kGroups; begin += size) {
      float top = 0;
      float bottom = 0;
      for (size_t group = begin; group < begin + size; ++group) {
        top += firmness_[group] * multiples[group] * wanted_[group];
        bottom += firmness_[group] * multiples[group] * multiples[group];
      }
      float& unit = (kHasOffset ? out.offset_unit : out.unit)[(first + begin) / size];
      if (!(std::abs(top - unit * bottom) < std::abs(unit * bottom))) continue;
      unit = round_to(FloatType::F16, std::clamp(top / bottom, -kLargestF16, kLargestF16));
    }
  }

  // The weighted sums of q, q * q and x * q, for q the level nearest to x * inverse + shift.
  HWY_INLINE void measure(size_t lane, V inverse, V shift, V& q1, V& qq, V& xq) const {
    const V lowest = all(layout_.levels.lowest());
    const V highest = all(layout_.levels.highest());
    q1 = qq = xq = all(0);
#pragma GCC unroll 8
    for (size_t place = 0; place < kGroup; ++place) {
      const V x = at(&values_[place * kGroups + lane]);
      V q = hn::Mul(x, inverse);
      if constexpr (kHasOffset) q = hn::Add(q, shift);
      if constexpr (kShape == Shape::Table) {
        q = near_table_level(q, *layout_.levels.table);
      } else {
        q = hn::Round(within(q, lowest, highest));
      }
      const V weighted = hn::Mul(q, at(&costs_[place * kGroups + lane]));
      if constexpr (kHasOffset) q1 = hn::Add(q1, weighted);
      qq = hn::Add(qq, hn::Mul(weighted, q));
      xq = hn::Add(xq, hn::Mul(weighted, x));
    }
  }

  void search(size_t lane, float* scales, float* offsets) {
    const V unit = has_multiples_ ? at(&unit_[lane]) : all(1);
    const V offset_unit = has_multiples_ ? at(&offset_unit_[lane]) : all(1);
    const V per_unit = quotient_or_zero(all(1), unit);
    const V per_offset_unit = quotient_or_zero(all(1), offset_unit);
    const V per_span = quotient_or_zero(all(1), at(&span_[lane]));
    const V mean = at(&mean_[lane]);
    const V total = at(&total_[lane]);
    const V per_total = quotient_or_zero(all(1), total);
    const auto storable = [&](V value, V per, float least) HWY_ATTR {
      if (!has_multiples_) return within(value, all(-kLargestF16), all(kLargestF16));
      return hn::Round(within(hn::Mul(value, per), all(least), all(search_.most_multiple)));
    };

    V least_error = all(std::numeric_limits<float>::max());
    V best_scale = all(0), best_offset = all(0);  // In units.
    V best_wanted = all(0), best_firmness = all(0);
    const auto try_grid = [&](V inverse, V shift) HWY_ATTR {
      V q1, qq, xq;
      measure(lane, inverse, shift, q1, qq, xq);
      const V mean_level = hn::Mul(q1, per_total);
      const V spread = kHasOffset ? hn::Sub(qq, hn::Mul(q1, mean_level)) : qq;
      V exact = quotient_or_zero(xq, spread);
      if constexpr (kHasOffset) {
        // With all codes alike, any scale fits as well; and an offset may be stuck at zero.
        const V through_zero = quotient_or_zero(hn::Add(xq, hn::Mul(mean, q1)), qq);
        exact = hn::IfThenElseZero(hn::Gt(spread, hn::Mul(qq, all(1e-6F))), exact);
        if (has_multiples_) {
          exact = hn::IfThenElse(hn::Lt(hn::Mul(exact, mean_level), mean), through_zero, exact);
        }
      }
      const V scale_in_units = storable(exact, per_unit, search_.least_multiple);
      const V scale = hn::Mul(scale_in_units, unit);
      // Less the sum of x * x, which is the same for every trial.
      V error = hn::Mul(scale, hn::Sub(hn::Mul(scale, spread), hn::Add(xq, xq)));
      V offset_in_units = all(0), wanted = exact;
      if constexpr (kHasOffset) {
        wanted = hn::Sub(hn::Mul(scale, mean_level), mean);
        offset_in_units = storable(wanted, per_offset_unit, 0);
        const V miss = hn::Sub(hn::Mul(offset_in_units, offset_unit), wanted);
        error = hn::Add(error, hn::Mul(total, hn::Mul(miss, miss)));
      }
      const auto is_better = hn::Lt(error, least_error);
      least_error = hn::IfThenElse(is_better, error, least_error);
      best_scale = hn::IfThenElse(is_better, scale_in_units, best_scale);
      best_offset = hn::IfThenElse(is_better, offset_in_units, best_offset);
      best_wanted = hn::IfThenElse(is_better, wanted, best_wanted);
      best_firmness = kHasOffset ? total : hn::IfThenElse(is_better, qq, best_firmness);
    };

    // One more round refines the best trial.
    for (size_t round = 0; round <= search_.trials.size(); ++round) {
      V inverse, shift;
      if (round < search_.trials.size()) {
        const Trial trial = search_.trials[round];
        const float steps =
            trial.first + (kHasOffset ? layout_.levels.highest() + trial.second : 0);
        inverse = hn::Mul(per_span, all(steps));
        shift = hn::Sub(hn::Mul(hn::Sub(mean, at(&low_[lane])), inverse), all(trial.first));
      } else {
        inverse = quotient_or_zero(all(1), hn::Mul(best_scale, unit));
        shift = hn::Mul(hn::Add(hn::Mul(best_offset, offset_unit), mean), inverse);
      }
      try_grid(inverse, shift);
    }
    // Adding zero turns -0 into +0, on which the targets' minimum and maximum disagree.
    put(hn::Add(best_scale, all(0)), scales + lane);
    put(hn::Add(best_offset, all(0)), offsets + lane);
    put(best_wanted, &wanted_[lane]);
    put(best_firmness, &firmness_[lane]);
  }

  const GroupLayout layout_;
  const GridSearch search_;
  const bool has_multiples_;
  alignas(64) Sheet values_;
  alignas(64) Sheet costs_;
  Lanes span_;  // From the least weight to the greatest; without an offset, the signed peak.
  Lanes low_{};
  Lanes mean_{};
  Lanes total_{};
  Lanes unit_;
  Lanes offset_unit_;
  // The best trial's offset, or else scale, before rounding; and the cost of its squared miss.
  Lanes wanted_;
  Lanes firmness_;
};

template <size_t kGroup, Shape kShape>
HWY_NOINLINE HWY_FLATTEN void fit_as(std::span<const float> weights, const float* importance,
                                     const GroupLayout& layout, const GridSearch& search,
                                     TileScales& out) {
  Fitter<kGroup, kShape> fitter(layout, search);
  for (size_t first = 0; first < weights.size(); first += kGroups * kGroup) {
    fitter.fit(&weights[first], importance != nullptr ? importance + first : nullptr,
               weights.size() - first, first / kGroup, out);
  }
}

}  // namespace

void fit_tile(std::span<const float> weights, const float* importance, const GroupLayout& layout,
              const GridSearch& search, TileScales& out) {
  auto* fit = layout.group == 16 ? fit_as<16, Shape::Even> : fit_as<32, Shape::Even>;
  if (layout.has_offset) {
    fit =
        layout.group == 16 ? fit_as<16, Shape::EvenWithOffset> : fit_as<32, Shape::EvenWithOffset>;
  }
  if (layout.levels.table != nullptr) fit = fit_as<32, Shape::Table>;
  fit(weights, importance, layout, search, out);
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(fit_tile);

void fit_scales(std::span<const float> weights, const float* importance, const GroupLayout& layout,
                const GridSearch& search, TileScales& out) {
  HWY_DYNAMIC_DISPATCH(fit_tile)(weights, importance, layout, search, out);
  for (size_t block = 0; layout.groups_in_block == 1 && block < weights.size() / layout.group;
       ++block) {
    out.unit[block] = round_to(FloatType::F16, out.unit[block]);
    out.offset_unit[block] = round_to(FloatType::F16, out.offset_unit[block]);
  }
}

}  // namespace tbq
#endif
