#include "kernels/packing.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/packing.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

uint8_t bits_to_flip(unsigned bits, Signedness stored_as) {
  const uint8_t bit = bit_to_flip(bits, stored_as);
  return static_cast<uint8_t>(bit | bit << bits);
}

template <class Run>
HWY_INLINE void cover_bytes(size_t count, const Run& run) {
  const hn::ScalableTag<uint8_t> wide;
  const hn::CappedTag<uint8_t, 1> one;
  if (HWY_LIKELY(count >= hn::Lanes(wide))) {
    cover(wide, count, [&](size_t at) HWY_ATTR { run(wide, at); });
  } else {
    for (size_t at = 0; at < count; ++at) run(one, at);
  }
}

HWY_INLINE void flip_bytes(const uint8_t* from, size_t count, uint8_t flip, uint8_t* to) {
  cover_bytes(count, [=](auto d, size_t at) HWY_ATTR {
    hn::StoreU(hn::Xor(hn::LoadU(d, from + at), hn::Set(d, flip)), d, to + at);
  });
}

// A vector of bytes, each with two codes of 4 bits.
template <class D>
HWY_INLINE hn::Vec<D> join_pairs(D d, const uint8_t* codes) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::Set(d, static_cast<uint8_t>(codes[0] | codes[1] << 4));
  } else {
    const auto in_even_bytes = [d](const uint8_t* from) HWY_ATTR {
      const auto pairs = hn::BitCast(hn::RepartitionToWide<D>(), hn::LoadU(d, from));
      return hn::BitCast(d, hn::Or(pairs, hn::ShiftRight<4>(pairs)));
    };
    // Unqualified, since the scalar target lacks it.
    return ConcatEven(d, in_even_bytes(codes + hn::Lanes(d)), in_even_bytes(codes));
  }
}

}  // namespace

HWY_FLATTEN void pack_run(Bytes codes, unsigned bits, Signedness stored_as, uint8_t* packed) {
  const uint8_t flip = bits_to_flip(bits, stored_as);
  if (bits == 8) return flip_bytes(codes.data(), codes.size(), flip, packed);
  cover_bytes(codes.size() / 2, [=](auto d, size_t at) HWY_ATTR {
    hn::StoreU(hn::Xor(join_pairs(d, &codes[2 * at]), hn::Set(d, flip)), d, packed + at);
  });
  if (codes.size() % 2 != 0) packed[codes.size() / 2] = (codes.back() ^ flip) & 0x0F;
}

HWY_FLATTEN void unpack_run(const uint8_t* packed, unsigned bits, Signedness stored_as,
                            MutableBytes codes) {
  const uint8_t flip = bits_to_flip(bits, stored_as);
  if (bits == 8) return flip_bytes(packed, codes.size(), flip, codes.data());
  cover_bytes(codes.size() / 2, [=](auto d, size_t at) HWY_ATTR {
    const auto both = hn::Xor(hn::LoadU(d, packed + at), hn::Set(d, flip));
    hn::StoreInterleaved2(hn::And(both, hn::Set(d, 0x0F)), hn::ShiftRight<4>(both), d,
                          &codes[2 * at]);
  });
  if (codes.size() % 2 != 0) codes.back() = (packed[codes.size() / 2] ^ flip) & 0x0F;
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(pack_run);
HWY_EXPORT(unpack_run);

void pack(Bytes codes, unsigned bits, Signedness stored_as, uint8_t* packed) {
  HWY_DYNAMIC_DISPATCH(pack_run)(codes, bits, stored_as, packed);
}

void unpack(const uint8_t* packed, unsigned bits, Signedness stored_as, MutableBytes codes) {
  HWY_DYNAMIC_DISPATCH(unpack_run)(packed, bits, stored_as, codes);
}

}  // namespace tbq
#endif
