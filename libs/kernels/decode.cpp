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

// Compares weights [begin, end). They are multiplied by `unit` before they are squared.
HWY_FLATTEN Deviation compare_run(const Comparison& job, size_t begin, size_t end, float unit) {
  const WideFloats d;
  const size_t lanes = hn::Lanes(d);
  const auto none = hn::Zero(d);
  auto signal = none;
  auto noise = none;
  auto largest = none;
  auto lost = none;
  auto foreign = none;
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
      const auto error = hn::Abs(hn::Sub(original, value));
      const auto scaled_original = hn::Mul(original, hn::Set(d, unit));
      const auto scaled_error = hn::Mul(error, hn::Set(d, unit));
      signal = hn::MulAdd(scaled_original, scaled_original, signal);
      noise = hn::MulAdd(scaled_error, scaled_error, noise);
      errors = hn::Max(errors, error);
      roundings = hn::Max(roundings, hn::AbsDiff(hn::Min(hn::Max(original, low), high), value));
      lost = hn::Or(lost, hn::IfThenElseZero(hn::Eq(original, none), error));
    };
    for (; begin + lanes <= stop; begin += lanes) {
      hwy::Prefetch(job.originals + begin + kWeightsPerSum);
      add(hn::LoadU(d, job.originals + begin), decoded(d, job.codes + begin, grid));
    }
    for (; begin < stop; ++begin) {
      const auto only = hn::FirstN(d, 1);
      const float value = hn::GetLane(decoded(OneFloat(), job.codes + begin, grid));
      add(hn::IfThenElseZero(only, hn::Set(d, job.originals[begin])),
          hn::IfThenElseZero(only, hn::Set(d, value)));
    }
    const auto beyond = [&](auto sizes, float steps) HWY_ATTR {
      return hn::VecFromMask(d, hn::Gt(sizes, hn::Set(d, step * steps + kUnderflow)));
    };
    foreign = hn::Or(foreign, hn::Or(beyond(roundings, job.tolerance.rounding),
                                     beyond(errors, job.tolerance.clipping)));
    largest = hn::Max(largest, errors);
  }
  const auto any = [&](auto bits) HWY_ATTR {
    const hn::RebindToUnsigned<WideFloats> du;
    return !hn::AllTrue(du, hn::Eq(hn::BitCast(du, bits), hn::Zero(du)));
  };
  const double square_unit = static_cast<double>(unit) * unit;
  return {hn::GetLane(hn::SumOfLanes(d, signal)) / square_unit,
          hn::GetLane(hn::SumOfLanes(d, noise)) / square_unit,
          hn::GetLane(hn::MaxOfLanes(d, largest)), any(lost), any(foreign)};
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
  Deviation total;
  for (size_t begin = 0; begin < originals.size(); begin += kWeightsPerSum) {
    const size_t end = std::min(begin + kWeightsPerSum, originals.size());
    Deviation part = compare_run(job, begin, end, 1);
    // The squares of extreme weights do not fit FP32; measure those again in another unit.
    if (!std::isfinite(part.signal + part.noise)) {
      part = compare_run(job, begin, end, 0x1p-80F);
    } else if (part.signal < 1e-20 && part.largest_error < 1e-10) {
      part = compare_run(job, begin, end, 0x1p88F);
    }
    part.foreign_code |= !std::isfinite(part.noise);
    total += part;
  }
  return total;
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(decode_groups);
HWY_EXPORT(compare_groups);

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
                  const Grid* grids, const Codebook& codebook, Tolerance tolerance) {
  const auto largest_code = static_cast<float>(codebook.largest_code());
  return HWY_DYNAMIC_DISPATCH(compare_groups)(originals, codes, group_size, grids, largest_code,
                                              tolerance);
}

}  // namespace tbq
#endif
