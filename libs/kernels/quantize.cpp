#include "kernels/quantize.hpp"

#include <hwy/cache_control.h>

#include <optional>

#include "kernels/search.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantize.cpp"
#include <hwy/foreach_target.h>

#include "kernels/packing-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

// Weights are read in runs of about this many, short enough that prefetching never pauses for long.
constexpr size_t kRun = 1024;
constexpr size_t kMostGroupsInRun = 64;
constexpr uint32_t kSignBit = 0x80000000;
// Adding this leaves the nearest integer in the low bits of the mantissa.
constexpr float kIntegerBase = 0x1.8p23F;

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

// Narrows four vectors of codes to one of bytes with two shuffles, instead of four times as many.
template <class D, class V, class Order>
HWY_INLINE void store_four(D /*d*/, V first, V second, V third, V fourth, Order order, uint8_t* codes) {
  alignas(16) static constexpr std::array<uint8_t, 16> kTranspose = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  constexpr auto kBase = std::bit_cast<uint32_t>(kIntegerBase);
  const hn::RebindToUnsigned<D> du;
  const hn::Repartition<uint8_t, D> bytes;
  // Byte v of lane l becomes vector v's code for lane l.
  const auto low = hn::Xor(hn::Xor(first, hn::Set(du, kBase ^ kBase << 8)), hn::ShiftLeft<8>(second));
  const auto stacked = hn::Xor(low, hn::Xor(hn::ShiftLeft<16>(third), hn::ShiftLeft<24>(fourth)));
  // Lane v of each 16 bytes becomes four codes of vector v.
  const auto fours = hn::TableLookupBytes(hn::BitCast(bytes, stacked), hn::LoadDup128(bytes, kTranspose.data()));
  hn::StoreU(hn::BitCast(bytes, hn::TableLookupLanes(hn::BitCast(du, fours), order)), bytes, codes);
}

// For store_four(): lane 0 of each 16 bytes, then lane 1 of each, and so on.
template <class D>
HWY_INLINE auto four_vector_order(D d) {
  const size_t blocks = std::max<size_t>(hn::Lanes(d) / 4, 1);
  std::array<int32_t, hn::MaxLanes(D())> order{};
  for (size_t lane = 0; lane < hn::Lanes(d); ++lane) order[lane] = static_cast<int32_t>(lane % blocks * 4 + lane / blocks);
  return hn::SetTableIndices(hn::RebindToUnsigned<D>(), order.data());
}

// Setting the quotient's lowest bit moves exact halves away from zero, and carries no other value
// across a half.
template <class D>
HWY_INLINE void encode_groups(D d, Weights weights, size_t group_size, const Grid* grids,
                              float largest_code, size_t prefetch_distance, uint8_t* codes) {
  const hn::RebindToUnsigned<D> du;
  const hn::Rebind<uint8_t, D> bytes;
  const size_t lanes = hn::Lanes(d);
  const auto lowest_bit = hn::BitCast(d, hn::Set(du, 1));
  const auto low = hn::Set(d, kIntegerBase);
  const auto high = hn::Set(d, kIntegerBase + largest_code);
  const auto order = four_vector_order(d);
  const float* const end = weights.data() + weights.size();
  for (const float* group = weights.data(); group < end; group += group_size, codes += group_size, ++grids) {
    const auto scale = hn::Set(d, grids->scale);
    const auto divisor = hn::IfThenElse(hn::Eq(scale, hn::Zero(d)), hn::Inf(d), scale);
    const auto shift = hn::Add(low, hn::Set(d, grids->zero));
    const auto code = [&](size_t at) HWY_ATTR {
      const auto steps = hn::Or(hn::Div(hn::LoadU(d, group + at), divisor), lowest_bit);
      return hn::BitCast(du, hn::Min(hn::Max(hn::Add(steps, shift), low), high));
    };
    const auto one = [&](size_t at) HWY_ATTR { hn::StoreU(hn::TruncateTo(bytes, code(at)), bytes, codes + at); };
    cover(d, group_size, one, [&](size_t at) HWY_ATTR {
      for (size_t line = 0; line < 4 * lanes; line += 16) hwy::Prefetch(group + at + line + prefetch_distance);
      if constexpr (hn::MaxLanes(D()) >= 4) {
        store_four(d, code(at), code(at + lanes), code(at + 2 * lanes), code(at + 3 * lanes), order, codes + at);
      } else {
        for (size_t vector = 0; vector < 4; ++vector) one(at + vector * lanes);
      }
    });
  }
}

// For one run of whole groups. Each pass is a tight loop of its own: interleaved, their long
// chains of dependent instructions get in each other's way.
template <class D>
HWY_INLINE bool quantize_run(D d, const float* weights, size_t groups, size_t group_size, Codebook codebook,
                             const Search* search, Grid* grids, uint8_t* codes) {
  std::array<Range, kMostGroupsInRun> ranges;
  if (search == nullptr && !codebook.asymmetric) {
    for (size_t group = 0; group < groups; ++group) ranges[group] = find_range<true>(d, weights + group * group_size, group_size);
  } else {
    for (size_t group = 0; group < groups; ++group) ranges[group] = find_range<false>(d, weights + group * group_size, group_size);
  }
  const float limit = largest_weight(codebook);
  for (size_t group = 0; group < groups; ++group) {
    if (HWY_UNLIKELY(!ranges[group].within(limit))) return false;
    grids[group] = minmax_grid(ranges[group], codebook);
  }
  const Weights run = {weights, groups * group_size};
  if (search != nullptr) search->improve({ranges.data(), groups}, run, grids);
  encode_groups(d, run, group_size, grids, static_cast<float>(codebook.largest_code()), run.size() + kRun, codes);
  return true;
}

// Packs each run at once, which hides the output's cache misses behind the next one's arithmetic.
// Returns false on a bad weight. `waiting` counts the codes at the start of the scratch that are
// not packed yet: one, if a run ended in the middle of a byte.
template <class D>
HWY_INLINE bool quantize_groups(D d, Weights weights, size_t group_size, Codebook codebook, Method method,
                                Quantized& out, size_t& waiting) {
  std::optional<Search> search;
  if (method == Method::Mse) search.emplace(codebook, group_size);
  const size_t groups_in_run = std::clamp<size_t>(kRun / group_size, 1, kMostGroupsInRun);
  const float* next = weights.data();
  for (size_t left = weights.size() / group_size; left > 0;) {
    const size_t groups = std::min(groups_in_run, left);
    if (!quantize_run(d, next, groups, group_size, codebook, search ? &*search : nullptr, out.grids, out.scratch + waiting)) {
      return false;
    }
    const size_t count = waiting + groups * group_size;
    pack_codes(out.scratch, count, codebook.bits, out.stored_as, out.packed);
    waiting = codebook.bits == 4 ? count % 2 : 0;
    out.scratch[0] = out.scratch[count - 1];
    out.packed += count * codebook.bits / 8;
    out.grids += groups;
    next += groups * group_size;
    left -= groups;
  }
  return true;
}

}  // namespace

HWY_FLATTEN bool quantize_all(Weights weights, size_t group_size, Codebook codebook, Method method, Quantized out) {
  size_t waiting = 0;
  // The whole groups, then the short one.
  for (size_t size = std::min(group_size, weights.size()); size > 0; size = weights.size()) {
    if (!with_fitting_vectors(size, [&](auto d) HWY_ATTR { return quantize_groups(d, weights, size, codebook, method, out, waiting); })) {
      return false;
    }
    weights = weights.last(weights.size() % size);
  }
  return true;
}

HWY_FLATTEN Range range_of_run(Weights weights) {
  return with_fitting_vectors(weights.size(), [&](auto d) HWY_ATTR {
    return find_range<false>(d, weights.data(), weights.size());
  });
}

HWY_FLATTEN void encode_with_grid(Weights weights, Grid grid, float largest_code, uint8_t* codes) {
  with_fitting_vectors(weights.size(), [&](auto d) HWY_ATTR {
    encode_groups(d, weights, weights.size(), &grid, largest_code, 2 * kRun, codes);
  });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(quantize_all);
HWY_EXPORT(range_of_run);
HWY_EXPORT(encode_with_grid);

bool quantize(Weights weights, size_t group_size, const Codebook& codebook, Method method, const Quantized& out) {
  return HWY_DYNAMIC_DISPATCH(quantize_all)(weights, group_size, codebook, method, out);
}

Range range_of(Weights weights) { return HWY_DYNAMIC_DISPATCH(range_of_run)(weights); }

void encode(Weights weights, Grid grid, const Codebook& codebook, uint8_t* codes) {
  const auto largest_code = static_cast<float>(codebook.largest_code());
  HWY_DYNAMIC_DISPATCH(encode_with_grid)(weights, grid, largest_code, codes);
}

}  // namespace tbq
#endif
