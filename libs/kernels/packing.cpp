#include "kernels/packing.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/packing.cpp"
#include <hwy/foreach_target.h>

#include "kernels/packing-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {

HWY_FLATTEN void pack_run(Bytes codes, unsigned bits, Signedness stored_as, uint8_t* packed) {
  pack_codes(codes.data(), codes.size(), bits, stored_as, packed);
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
