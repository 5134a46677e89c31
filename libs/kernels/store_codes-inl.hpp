// From vectors of rounded floats to stored codes, once per Highway target.
#if defined(TBQ_KERNELS_STORE_CODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TBQ_KERNELS_STORE_CODES_INL
#undef TBQ_KERNELS_STORE_CODES_INL
#else
#define TBQ_KERNELS_STORE_CODES_INL
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {

// Adding this to a small number rounds it to an integer, which the low mantissa bits then hold.
inline constexpr float kIntegerBase = 0x1.8p23F;

// Takes the bits of kIntegerBase plus a code, and stores one or two codes to a byte.
template <class D, size_t kCodesPerByte>
class Narrower {
 public:
  // `flip` has the bits to invert in each code.
  Narrower(D /*d*/, uint8_t flip) : flip_(flip) {
    const size_t lanes = hn::Lanes(Joined());
    const size_t per_block = std::min<size_t>(lanes, 4);
    const size_t blocks = lanes / per_block;
    for (size_t byte = 0; byte < byte_order_.size(); ++byte) {
      byte_order_[byte] = static_cast<uint8_t>(byte % per_block * 4 + byte / per_block);
    }
    for (size_t lane = 0; lane < lanes; ++lane) {
      lane_order_[lane] = static_cast<int32_t>(lane % blocks * 4 + lane / blocks);
    }
  }

  static uint8_t* place_of(uint8_t* codes, size_t index) { return codes + index / kCodesPerByte; }

  template <class V>
  HWY_INLINE void store_one(V rounded, uint8_t* to) const {
    const hn::Rebind<uint8_t, Joined> bytes;
    const auto codes = hn::Xor(rounded, hn::Set(Words(), kBase ^ flip_));
    hn::StoreU(hn::TruncateTo(bytes, joined(codes)), bytes, to);
  }

  // Takes as many shuffles as one vector does.
  template <class V>
  HWY_INLINE void store_four(V first, V second, V third, V fourth, uint8_t* to) const {
    if constexpr (hn::MaxLanes(D()) < 4) {
      // No loop, since SVE's vectors cannot be put in a list.
      const size_t step = hn::Lanes(Joined());
      store_one(first, to);
      store_one(second, to + step);
      store_one(third, to + 2 * step);
      store_one(fourth, to + 3 * step);
    } else {
      const hn::Repartition<uint8_t, Joined> bytes;
      const auto unwanted = hn::Set(Words(), kBase ^ kBase << 8 ^ flip_ * 0x01010101U);
      // Byte v of lane l becomes vector v's code for lane l.
      const auto low = hn::Xor(hn::Xor(first, unwanted), hn::ShiftLeft<8>(second));
      const auto high = hn::Xor(hn::ShiftLeft<16>(third), hn::ShiftLeft<24>(fourth));
      const auto stacked = hn::BitCast(bytes, joined(hn::Xor(low, high)));
      auto ordered = hn::TableLookupBytes(stacked, hn::LoadDup128(bytes, byte_order_.data()));
      if constexpr (kMostJoinedLanes > 4) {
        const auto order = hn::SetTableIndices(Joined(), lane_order_.data());
        ordered = hn::BitCast(bytes, hn::TableLookupLanes(hn::BitCast(Joined(), ordered), order));
      }
      hn::StoreU(ordered, bytes, to);
    }
  }

 private:
  using Words = hn::RebindToUnsigned<D>;
  using Joined = std::conditional_t<kCodesPerByte == 2, hn::Half<Words>, Words>;
  // On SVE, Highway 1.0's MaxLanes of half a vector is too low.
  static constexpr size_t kMostJoinedLanes = hn::MaxLanes(D()) / kCodesPerByte;
  static constexpr auto kBase = std::bit_cast<uint32_t>(kIntegerBase);

  // For two codes to a byte, each odd lane becomes the high nibbles of the lane before it.
  template <class V>
  static HWY_INLINE auto joined(V codes) {
    if constexpr (kCodesPerByte == 2) {
      const auto pairs = hn::BitCast(hn::RepartitionToWide<Words>(), codes);
      return hn::TruncateTo(Joined(), hn::Or(pairs, hn::ShiftRight<28>(pairs)));
    } else {
      return codes;
    }
  }

  uint32_t flip_;
  // Within each 16 bytes, brings each vector's codes together.
  alignas(16) std::array<uint8_t, 16> byte_order_{};
  // Lane 0 of each 16 bytes, then lane 1 of each, and so on.
  std::array<int32_t, kMostJoinedLanes> lane_order_{};
};

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
