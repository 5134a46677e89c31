#include "kernels/decode.hpp"

#include <hwy/cache_control.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/decode.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

// FP32 sums move to FP64 after about this many weights.
constexpr size_t kWeightsPerSum = 2048;
// A scale that underflowed leaves errors of this size unexplained.
constexpr float kUnderflow = 1e-42F;

template <class D>
HWY_INLINE hn::Vec<D> decoded(D d, const uint8_t* codes, Grid grid) {
  return hn::Mul(hn::Sub(load_codes(d, codes), hn::Set(d, grid.zero)), hn::Set(d, grid.scale));
}

struct Comparison {
  const float* originals;
  const uint8_t* codes;
  size_t group_size;
  const Grid* grids;
  float largest_code;
  Tolerance tolerance;
};

template <class D>
HWY_INLINE bool any_bit(D /*d*/, hn::Vec<D> bits) {
  const hn::RebindToUnsigned<D> du;
  return !hn::AllTrue(du, hn::Eq(hn::BitCast(du, bits), hn::Zero(du)));
}

// Returns the error's size. Weights are multiplied by `unit` before they are squared.
template <class V>
HWY_INLINE V add_error(V original, V value, float unit, V& signal, V& noise, V& lost) {
  const WideFloats d;
  const auto error = hn::AbsDiff(original, value);
  const auto scaled_original = hn::Mul(original, hn::Set(d, unit));
  const auto scaled_error = hn::Mul(error, hn::Set(d, unit));
  signal = hn::MulAdd(scaled_original, scaled_original, signal);
  noise = hn::MulAdd(scaled_error, scaled_error, noise);
  lost = hn::Or(lost, hn::IfThenElseZero(hn::Eq(original, hn::Zero(d)), error));
  return error;
}

template <class V>
HWY_INLINE Deviation summed(float unit, V signal, V noise, V largest, V lost) {
  const WideFloats d;
  const double square_unit = static_cast<double>(unit) * unit;
  return {hn::GetLane(hn::SumOfLanes(d, signal)) / square_unit,
          hn::GetLane(hn::SumOfLanes(d, noise)) / square_unit,
          hn::GetLane(hn::MaxOfLanes(d, largest)), any_bit(d, lost)};
}

HWY_INLINE auto in_first_lane(float value) {
  return hn::IfThenElseZero(hn::FirstN(WideFloats(), 1), hn::Set(WideFloats(), value));
}

// Adds up measure(begin, end, unit) over runs of the weights.
template <class Measure>
HWY_INLINE Deviation in_runs(size_t count, const Measure& measure) {
  Deviation total;
  for (size_t begin = 0; begin < count; begin += kWeightsPerSum) {
    const size_t end = std::min(begin + kWeightsPerSum, count);
    Deviation part = measure(begin, end, 1.0F);
    // The squares of extreme weights do not fit FP32; measure those again in another unit.
    if (!std::isfinite(part.signal + part.noise)) {
      part = measure(begin, end, 0x1p-80F);
    } else if (part.signal < 1e-20 && part.largest_error < 1e-10) {
      part = measure(begin, end, 0x1p88F);
    }
    part.foreign_code |= !std::isfinite(part.noise);
    total += part;
  }
  return total;
}

HWY_FLATTEN Deviation subtract_run(const float* originals, const float* values, size_t begin,
                                   size_t end, float unit) {
  const WideFloats d;
  auto signal = hn::Zero(d), noise = signal, largest = signal, lost = signal;
  const auto add = [&](auto original, auto value) HWY_ATTR {
    largest = hn::Max(largest, add_error(original, value, unit, signal, noise, lost));
  };
  for (; begin + hn::Lanes(d) <= end; begin += hn::Lanes(d)) {
    add(hn::LoadU(d, originals + begin), hn::LoadU(d, values + begin));
  }
  for (; begin < end; ++begin) add(in_first_lane(originals[begin]), in_first_lane(values[begin]));
  return summed(unit, signal, noise, largest, lost);
}

HWY_FLATTEN Deviation compare_run(const Comparison& job, size_t begin, size_t end, float unit) {
  const WideFloats d;
  const size_t lanes = hn::Lanes(d);
  const auto none = hn::Zero(d);
  auto signal = none, noise = none, largest = none, lost = none, foreign = none;
  for (size_t group = begin / job.group_size; begin < end; ++group) {
    const size_t stop = std::min(end, (group + 1) * job.group_size);
    const Grid grid = job.grids[group];
    const float step = std::abs(grid.scale);
    const float first = -grid.zero * grid.scale;
    const float last = (job.largest_code - grid.zero) * grid.scale;
    const auto low = hn::Set(d, std::min(first, last));
    const auto high = hn::Set(d, std::max(first, last));
    auto errors = none;
    auto roundings = none;
    const auto add = [&](auto original, auto value) HWY_ATTR {
      errors = hn::Max(errors, add_error(original, value, unit, signal, noise, lost));
      roundings = hn::Max(roundings, hn::AbsDiff(hn::Min(hn::Max(original, low), high), value));
    };
    for (; begin + lanes <= stop; begin += lanes) {
      hwy::Prefetch(job.originals + begin + kWeightsPerSum);
      add(hn::LoadU(d, job.originals + begin), decoded(d, job.codes + begin, grid));
    }
    for (; begin < stop; ++begin) {
      add(in_first_lane(job.originals[begin]),
          in_first_lane(hn::GetLane(decoded(OneFloat(), job.codes + begin, grid))));
    }
    const auto beyond = [&](auto sizes, float steps) HWY_ATTR {
      return hn::VecFromMask(d, hn::Gt(sizes, hn::Set(d, step * steps + kUnderflow)));
    };
    foreign = hn::Or(foreign, hn::Or(beyond(roundings, job.tolerance.rounding),
                                     beyond(errors, job.tolerance.clipping)));
    largest = hn::Max(largest, errors);
  }
  Deviation deviation = summed(unit, signal, noise, largest, lost);
  deviation.foreign_code = any_bit(d, foreign);
  return deviation;
}

}  // namespace

HWY_FLATTEN void decode_groups(Bytes codes, size_t group_size, const Grid* grids, float* weights) {
  for (size_t begin = 0; begin < codes.size(); begin += group_size) {
    const size_t count = std::min(group_size, codes.size() - begin);
    const Grid grid = *grids++;
    const uint8_t* const from = &codes[begin];
    with_fitting_vectors(count, [&](auto d) HWY_ATTR {
      cover(d, count, [&](size_t at) HWY_ATTR {
        hn::StoreU(decoded(d, from + at, grid), d, weights + begin + at);
      });
    });
  }
}

Deviation compare_groups(std::span<const float> originals, const uint8_t* codes, size_t group_size,
                         const Grid* grids, float largest_code, Tolerance tolerance) {
  const Comparison job = {originals.data(), codes, group_size, grids, largest_code, tolerance};
  return in_runs(originals.size(), [&](size_t begin, size_t end, float unit)
                                       HWY_ATTR { return compare_run(job, begin, end, unit); });
}

Deviation subtract_all(std::span<const float> originals, const float* values) {
  return in_runs(originals.size(), [&](size_t begin, size_t end, float unit) HWY_ATTR {
    return subtract_run(originals.data(), values, begin, end, unit);
  });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(decode_groups);
HWY_EXPORT(compare_groups);
HWY_EXPORT(subtract_all);

Deviation deviation_of(std::span<const float> originals, std::span<const float> decoded) {
  return HWY_DYNAMIC_DISPATCH(subtract_all)(originals, decoded.data());
}

Deviation& Deviation::operator+=(const Deviation& other) {
  signal += other.signal;
  noise += other.noise;
  largest_error = std::max(largest_error, other.largest_error);
  lost_zero |= other.lost_zero;
  foreign_code |= other.foreign_code;
  return *this;
}

void decode(Bytes codes, size_t group_size, const Grid* grids, float* weights) {
  HWY_DYNAMIC_DISPATCH(decode_groups)(codes, group_size, grids, weights);
}

Deviation compare(std::span<const float> originals, const uint8_t* codes, size_t group_size,
                  const Grid* grids, const IntegerType& integers, Tolerance tolerance) {
  const auto largest_code = static_cast<float>(integers.largest_code());
  return HWY_DYNAMIC_DISPATCH(compare_groups)(originals, codes, group_size, grids, largest_code,
                                              tolerance);
}

}  // namespace tbq
#endif
