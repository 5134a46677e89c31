#include "kernels/quantize.hpp"

#include <hwy/cache_control.h>

#include "kernels/search.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantize.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

// Grids are chosen for this many weights at a time, which are then encoded from the L1 cache.
constexpr size_t kChunk = 2048;
constexpr uint32_t kSignBit = 0x80000000;

// Compares bit patterns, which unlike float comparisons cannot lose a NaN. As signed integers
// the largest is the largest positive float; as unsigned ones, the most negative.
template <bool PeakOnly, class D>
HWY_INLINE Range find_range(D d, const float* weights, size_t count) {
  const hn::RebindToSigned<D> di;
  const hn::RebindToUnsigned<D> du;
  auto positive = hn::Zero(di);
  auto negative = hn::Set(du, kSignBit);
  cover(d, count, [&](size_t at) HWY_ATTR {
    const auto values = hn::LoadU(d, weights + at);
    positive = hn::Max(positive, hn::BitCast(di, values));
    negative = hn::Max(negative, hn::BitCast(du, values));
  });
  const auto below = hn::BitCast(di, hn::Xor(negative, hn::Set(du, kSignBit)));
  const auto largest = [&](auto bits) HWY_ATTR {
    return hn::GetLane(hn::BitCast(d, hn::MaxOfLanes(di, bits)));
  };
  if (PeakOnly) return {0, largest(hn::Max(positive, below))};
  return {largest(below), largest(positive)};
}

// Adding 1.5 * 2^23 leaves the nearest integer in the low mantissa bits. Setting the quotient's
// lowest bit first moves exact halves away from zero and carries no other value across a half.
template <class D>
HWY_INLINE void encode_run(D d, const float* weights, size_t count, Grid grid, float largest_code,
                           size_t prefetch_distance, uint8_t* codes) {
  constexpr float kIntegerBase = 0x1.8p23F;
  const hn::RebindToUnsigned<D> du;
  const hn::Rebind<uint8_t, D> bytes;
  const auto divisor =
      hn::Set(d, grid.scale == 0 ? std::numeric_limits<float>::infinity() : grid.scale);
  const auto lowest_bit = hn::BitCast(d, hn::Set(du, 1));
  const auto shift = hn::Set(d, kIntegerBase + grid.zero);
  const auto low = hn::Set(d, kIntegerBase);
  const auto high = hn::Set(d, kIntegerBase + largest_code);
  cover(d, count, [&](size_t at) HWY_ATTR {
    hwy::Prefetch(weights + at + prefetch_distance);
    const auto steps = hn::Or(hn::Div(hn::LoadU(d, weights + at), divisor), lowest_bit);
    const auto code = hn::Min(hn::Max(hn::Add(steps, shift), low), high);
    hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(du, code)), bytes, codes + at);
  });
}

// For whole groups only.
template <bool PeakOnly, class D, class Choose>
HWY_INLINE bool quantize_chunks(D d, Weights weights, size_t group_size, const Codebook& codebook,
                                const Choose& choose, Grid* grids, uint8_t* codes) {
  const size_t chunk = std::max<size_t>(kChunk / group_size, 1) * group_size;
  const float limit = largest_weight(codebook);
  const auto largest_code = static_cast<float>(codebook.largest_code());
  for (size_t begin = 0; begin < weights.size(); begin += chunk) {
    const size_t end = std::min(begin + chunk, weights.size());
    Grid* chosen = grids;
    for (size_t at = begin; at < end; at += group_size) {
      const Range range = find_range<PeakOnly>(d, &weights[at], group_size);
      if (HWY_UNLIKELY(!range.within(limit))) return false;
      *chosen++ = choose(range, weights.subspan(at, group_size));
    }
    for (size_t at = begin; at < end; at += group_size) {
      encode_run(d, &weights[at], group_size, *grids++, largest_code, chunk, codes + at);
    }
  }
  return true;
}

}  // namespace

bool quantize_whole_groups(Weights weights, size_t group_size, Codebook codebook, Method method,
                           Grid* grids, uint8_t* codes) {
  return with_fitting_vectors(group_size, [&](auto d) HWY_ATTR {
    if (method == Method::Mse) {
      const Search search(codebook, group_size);
      const auto best = [&](Range range, Weights group) { return search.best_grid(range, group); };
      return quantize_chunks<false>(d, weights, group_size, codebook, best, grids, codes);
    }
    const auto minmax = [=](Range range, Weights) HWY_ATTR { return minmax_grid(range, codebook); };
    return codebook.asymmetric
               ? quantize_chunks<false>(d, weights, group_size, codebook, minmax, grids, codes)
               : quantize_chunks<true>(d, weights, group_size, codebook, minmax, grids, codes);
  });
}

Range range_of_run(Weights weights) {
  return with_fitting_vectors(weights.size(), [&](auto d) HWY_ATTR {
    return find_range<false>(d, weights.data(), weights.size());
  });
}

void encode_with_grid(Weights weights, Grid grid, float largest_code, uint8_t* codes) {
  with_fitting_vectors(weights.size(), [&](auto d) HWY_ATTR {
    encode_run(d, weights.data(), weights.size(), grid, largest_code, kChunk, codes);
  });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(quantize_whole_groups);
HWY_EXPORT(range_of_run);
HWY_EXPORT(encode_with_grid);

bool quantize(Weights weights, size_t group_size, const Codebook& codebook, Method method,
              Grid* grids, uint8_t* codes) {
  const auto whole_groups = HWY_DYNAMIC_DISPATCH(quantize_whole_groups);
  const size_t groups = weights.size() / group_size;
  const size_t split = groups * group_size;
  const Weights rest = weights.subspan(split);
  return whole_groups(weights.first(split), group_size, codebook, method, grids, codes) &&
         (rest.empty() ||
          whole_groups(rest, rest.size(), codebook, method, grids + groups, codes + split));
}

Range range_of(Weights weights) { return HWY_DYNAMIC_DISPATCH(range_of_run)(weights); }

void encode(Weights weights, Grid grid, const Codebook& codebook, uint8_t* codes) {
  const auto largest_code = static_cast<float>(codebook.largest_code());
  HWY_DYNAMIC_DISPATCH(encode_with_grid)(weights, grid, largest_code, codes);
}

}  // namespace tbq
#endif
