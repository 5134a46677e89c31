#include "kernels/feedback.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/feedback.cpp"
#include <hwy/foreach_target.h>

#include "kernels/blocks/lookup-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

using V = hn::Vec<GroupFloats>;

HWY_INLINE V nearest_code(V steps, const Levels& levels) {
  const GroupFloats d;
  if (levels.table == nullptr) {
    const V level =
        hn::Min(hn::Max(steps, hn::Set(d, levels.lowest())), hn::Set(d, levels.highest()));
    return hn::Sub(hn::Round(level), hn::Set(d, levels.lowest()));
  }
  const auto& table = *levels.table;
  V code = hn::Zero(d);
  for (size_t step = 1; step < table.size(); ++step) {
    const V middle = hn::Set(d, static_cast<float>(table[step - 1] + table[step]) / 2);
    code = hn::Add(code, hn::IfThenElseZero(hn::Gt(steps, middle), hn::Set(d, 1)));
  }
  return code;
}

HWY_INLINE V level_of(V code, const Levels& levels) {
  const GroupFloats d;
  if (levels.table == nullptr) return hn::Add(code, hn::Set(d, levels.lowest()));
  return look_up(d, *levels.table, hn::ConvertTo(hn::RebindToSigned<GroupFloats>(), code));
}

}  // namespace

HWY_FLATTEN void round_run(FeedbackRun run) {
  const GroupFloats d;
  for (size_t place = run.columns.size(); place-- > 0;) {
    const float* const coupling = run.coupling + place * run.stride;
    const V pivot = hn::Set(d, coupling[place]);
    const size_t own = run.columns[place] * run.lanes;
    const size_t group = run.columns[place] / run.group * run.lanes;
    for (size_t lane = 0; lane < run.lanes; lane += hn::Lanes(d)) {
      const auto at = [&](const float* numbers) HWY_ATTR { return hn::LoadU(d, numbers + lane); };
      float* const errors = run.errors + place * run.lanes;
      const V target = at(run.targets + own), pull = at(run.pulls + place * run.lanes);
      const V scale = at(run.scales + group), offset = at(run.offsets + group);
      const V wanted =
          hn::MulAdd(hn::Div(pull, pivot), at(run.follows), hn::Sub(target, at(errors)));
      const V steps = hn::Div(hn::Add(wanted, offset), scale);
      // With a scale of zero, any code will do.
      const V code = nearest_code(hn::IfThenElseZero(hn::Eq(steps, steps), steps), run.levels);
      const V error = hn::Sub(target, hn::MulSub(scale, level_of(code, run.levels), offset));
      const V change = hn::Sub(error, at(errors));
      hn::StoreU(code, d, run.codes + own + lane);
      hn::StoreU(error, d, errors + lane);
      const V left = hn::MulAdd(change, pivot, pull);
      hn::StoreU(hn::MulAdd(left, left, at(run.loss)), d, run.loss + lane);
      float* pulls = run.pulls + lane;
#pragma GCC unroll 4
      for (size_t before = 0; before <= place; ++before, pulls += run.lanes) {
        hn::StoreU(hn::MulAdd(change, hn::Set(d, coupling[before]), hn::LoadU(d, pulls)), d, pulls);
      }
    }
  }
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(round_run);

void round_with_feedback(const FeedbackRun& run) { HWY_DYNAMIC_DISPATCH(round_run)(run); }

}  // namespace tbq
#endif
