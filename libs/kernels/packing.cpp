#include "kernels/packing.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/packing.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

template <class Run>
HWY_INLINE void cover_bytes(size_t count, const Run& run) {
  const hn::ScalableTag<uint8_t> wide;
  const hn::CappedTag<uint8_t, 1> one;
  if (count >= hn::Lanes(wide)) {
    cover(wide, count, [&](size_t at) HWY_ATTR { run(wide, at); });
  } else {
    cover(one, count, [&](size_t at) HWY_ATTR { run(one, at); });
  }
}

}  // namespace

HWY_FLATTEN void flip_bytes(const uint8_t* from, size_t count, uint8_t flip, uint8_t* to) {
  cover_bytes(count, [=](auto d, size_t at) HWY_ATTR {
    hn::StoreU(hn::Xor(hn::LoadU(d, from + at), hn::Set(d, flip)), d, to + at);
  });
}

HWY_FLATTEN void join_nibbles(const uint8_t* codes, size_t pairs, uint8_t flip, uint8_t* packed) {
  cover_bytes(pairs, [=](auto d, size_t at) HWY_ATTR {
    auto low = hn::Zero(d);
    auto high = hn::Zero(d);
    hn::LoadInterleaved2(d, codes + 2 * at, low, high);
    hn::StoreU(hn::Xor(hn::Or(low, hn::ShiftLeft<4>(high)), hn::Set(d, flip)), d, packed + at);
  });
}

HWY_FLATTEN void split_nibbles(const uint8_t* packed, size_t pairs, uint8_t flip, uint8_t* codes) {
  cover_bytes(pairs, [=](auto d, size_t at) HWY_ATTR {
    const auto both = hn::Xor(hn::LoadU(d, packed + at), hn::Set(d, flip));
    hn::StoreInterleaved2(hn::And(both, hn::Set(d, 0x0F)), hn::ShiftRight<4>(both), d,
                          codes + 2 * at);
  });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(flip_bytes);
HWY_EXPORT(join_nibbles);
HWY_EXPORT(split_nibbles);

namespace {

// Two's complement differs from an offset of half the range in each code's top bit alone.
uint8_t bits_to_flip(unsigned bits, Signedness stored_as) {
  if (stored_as == Signedness::Unsigned) return 0;
  return bits == 4 ? 0x88 : 0x80;
}

}  // namespace

void pack(Bytes codes, unsigned bits, Signedness stored_as, uint8_t* packed) {
  const uint8_t flip = bits_to_flip(bits, stored_as);
  if (bits == 8) return HWY_DYNAMIC_DISPATCH(flip_bytes)(codes.data(), codes.size(), flip, packed);
  const size_t pairs = codes.size() / 2;
  HWY_DYNAMIC_DISPATCH(join_nibbles)(codes.data(), pairs, flip, packed);
  if (codes.size() % 2 != 0) packed[pairs] = (codes.back() ^ flip) & 0x0F;
}

void unpack(const uint8_t* packed, unsigned bits, Signedness stored_as, MutableBytes codes) {
  const uint8_t flip = bits_to_flip(bits, stored_as);
  if (bits == 8) return HWY_DYNAMIC_DISPATCH(flip_bytes)(packed, codes.size(), flip, codes.data());
  const size_t pairs = codes.size() / 2;
  HWY_DYNAMIC_DISPATCH(split_nibbles)(packed, pairs, flip, codes.data());
  if (codes.size() % 2 != 0) codes.back() = (packed[pairs] ^ flip) & 0x0F;
}

}  // namespace tbq
#endif
