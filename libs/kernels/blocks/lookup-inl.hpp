// A table of 16 small integers, read by a vector of indexes, once per Highway target.
#if defined(TBQ_KERNELS_LOOKUP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TBQ_KERNELS_LOOKUP_INL
#undef TBQ_KERNELS_LOOKUP_INL
#else
#define TBQ_KERNELS_LOOKUP_INL
#endif

#include <array>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {

// No vector is wider than the smallest group.
using GroupFloats = hn::CappedTag<float, 16>;

// Each index must be from 0 to 15 in its lowest byte. Its other bytes do not count.
template <class D, class Indexes>
HWY_INLINE hn::Vec<D> look_up(D d, const std::array<int8_t, 16>& table, Indexes indexes) {
  if constexpr (hn::MaxLanes(D()) < 4) {
    return hn::Set(d, table[static_cast<size_t>(hn::GetLane(indexes) & 15)]);
  } else {
    const hn::RebindToSigned<D> di;
    const hn::Repartition<int8_t, D> bytes;
    // The entry lands in the highest byte, from where a shift spreads its sign.
    const auto found = hn::TableLookupBytes(hn::LoadDup128(bytes, table.data()),
                                            hn::BitCast(bytes, hn::ShiftLeft<24>(indexes)));
    return hn::ConvertTo(d, hn::ShiftRight<24>(hn::BitCast(di, found)));
  }
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
