#include "kernels/quantize.hpp"

#include <optional>

#include "kernels/search.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantize.cpp"
#include <hwy/foreach_target.h>

#include "kernels/encode-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

// Groups are taken in runs of about this many weights, so that two runs fit the L1 cache.
constexpr size_t kRun = 1024;
constexpr size_t kMostGroupsInRun = 64;

// Of a run's grids. Numbers, since the compiler takes several groups at once only with those.
struct Findings {
  unsigned bad_weights = 0;
  unsigned tiny_scales = 0;
};

HWY_INLINE Findings choose_grids(std::span<const Range> ranges, const IntegerType& integers,
                                 Grid* HWY_RESTRICT grids) {
  const float limit = largest_weight(integers);
  Findings findings;
  for (size_t group = 0; group < ranges.size(); ++group) {
    const Range range = ranges[group];
    findings.bad_weights += (range.below <= limit ? 0U : 1U) + (range.above <= limit ? 0U : 1U);
    const Grid grid = minmax_grid(range, integers);
    grids[group] = grid;
    findings.tiny_scales += grid.scale < std::numeric_limits<float>::min() ? 1U : 0U;
  }
  return findings;
}

// For whole groups. The next run's ranges are found while this one is encoded: that takes no time
// beside the divisions, and keeps the loads from memory steady.
template <size_t kCodesPerByte, class D>
HWY_INLINE bool quantize_groups(D d, Weights weights, size_t group_size, IntegerType integers,
                                Method method, Grid* grids, uint8_t* codes, uint8_t flip) {
  std::optional<Search> search;
  if (method == Method::Mse) search.emplace(integers, group_size);
  const bool peak_only = !search && !integers.asymmetric;
  const bool plain =
      peak_only && integers.scale_type == FloatType::F32 && !integers.positive_scales;
  const auto largest_code = static_cast<float>(integers.largest_code());
  const Narrower<D, kCodesPerByte> narrower(d, flip);
  size_t left = weights.size() / group_size;
  size_t groups = std::min({std::max<size_t>(kRun / group_size, 1), kMostGroupsInRun, left});
  const float* run = weights.data();
  std::array<Range, kMostGroupsInRun> ranges;
  for (size_t group = 0; group < groups; ++group) {
    ranges[group] = find_range(d, run + group * group_size, group_size);
  }

  for (; left > 0; left -= groups, groups = std::min(groups, left)) {
    const size_t length = groups * group_size;
    // With a constant type of integers, the same formula becomes vector code.
    const std::span<const Range> known(ranges.data(), groups);
    const Findings findings =
        plain ? choose_grids(known, {integers.bits}, grids) : choose_grids(known, integers, grids);
    if (HWY_UNLIKELY(findings.bad_weights > 0)) return false;
    // The peak's share as a scale keeps every code in range, unless it is subnormal or is
    // rounded to 16 bits.
    const bool may_clip = !plain || findings.tiny_scales > 0;
    if (search) search->improve(known, {run, length}, grids);

    const auto encode_run = [&](auto clips) HWY_ATTR {
      for (size_t group = 0; group < groups; ++group) {
        const float* const ahead = run + (groups + group < left ? length : 0);
        encode_group<clips>(d, run, *grids++, largest_code, narrower, codes,
                            [&](const auto& one, const auto& four) HWY_ATTR {
                              ranges[group] =
                                  sweep_range(d, ahead, group_size, !clips || peak_only, one, four);
                            });
        run += group_size;
        codes += group_size / kCodesPerByte;
      }
    };
    may_clip ? encode_run(std::true_type()) : encode_run(std::false_type());
  }
  return true;
}

// For two codes to a byte, every group must fill a vector and end on a byte.
template <size_t kCodesPerByte>
HWY_NOINLINE HWY_FLATTEN bool quantize_into(Weights weights, size_t group_size,
                                            IntegerType integers, Method method, Grid* grids,
                                            uint8_t* codes, uint8_t flip) {
  // The whole groups, then the short one.
  for (size_t size = std::min(group_size, weights.size()); size > 0; size = weights.size()) {
    const auto quantize_with = [&](auto d) HWY_ATTR {
      if constexpr (hn::MaxLanes(decltype(d)()) >= kCodesPerByte) {
        return quantize_groups<kCodesPerByte>(d, weights, size, integers, method, grids, codes,
                                              flip);
      }
      return false;  // One lane cannot fill a byte; fits_nibbles() keeps such groups away.
    };
    if (!with_fitting_vectors(size, quantize_with)) return false;
    const size_t groups = weights.size() / size;
    grids += groups;
    codes += groups * size / kCodesPerByte;
    weights = weights.subspan(groups * size);
  }
  return true;
}

bool fits_nibbles(size_t group_size) {
  const size_t lanes = hn::Lanes(WideFloats());
  return group_size == 0 || (lanes > 1 && group_size >= lanes && group_size % 2 == 0);
}

}  // namespace

bool quantize_all(Weights weights, size_t group_size, IntegerType integers, Method method,
                  Quantized out) {
  const uint8_t flip = bit_to_flip(integers.bits, out.stored_as);
  if (integers.bits == 8) {
    return quantize_into<1>(weights, group_size, integers, method, out.grids, out.packed, flip);
  }
  if (fits_nibbles(group_size) && fits_nibbles(weights.size() % group_size)) {
    return quantize_into<2>(weights, group_size, integers, method, out.grids, out.packed, flip);
  }
  if (!quantize_into<1>(weights, group_size, integers, method, out.grids, out.scratch, 0)) {
    return false;
  }
  pack({out.scratch, weights.size()}, integers.bits, out.stored_as, out.packed);
  return true;
}

HWY_FLATTEN Range range_of_run(Weights weights) {
  return with_fitting_vectors(weights.size(), [&](auto d) HWY_ATTR {
    return find_range(d, weights.data(), weights.size());
  });
}

HWY_FLATTEN void encode_with_grid(Weights weights, Grid grid, float largest_code, uint8_t* codes) {
  with_fitting_vectors(weights.size(), [&](auto d) HWY_ATTR {
    encode_group<true>(d, weights.data(), grid, largest_code, Narrower<decltype(d), 1>(d, 0), codes,
                       [&](const auto& one, const auto& four)
                           HWY_ATTR { cover(d, weights.size(), one, four); });
  });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(quantize_all);
HWY_EXPORT(range_of_run);
HWY_EXPORT(encode_with_grid);

bool quantize(Weights weights, size_t group_size, const IntegerType& integers, Method method,
              const Quantized& out) {
  return HWY_DYNAMIC_DISPATCH(quantize_all)(weights, group_size, integers, method, out);
}

Range range_of(Weights weights) { return HWY_DYNAMIC_DISPATCH(range_of_run)(weights); }

void encode(Weights weights, Grid grid, const IntegerType& integers, uint8_t* codes) {
  const auto largest_code = static_cast<float>(integers.largest_code());
  HWY_DYNAMIC_DISPATCH(encode_with_grid)(weights, grid, largest_code, codes);
}

}  // namespace tbq
#endif
