#include "kernels/blocks/fields.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blocks/fields.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {
namespace {

using Sixteen = hn::CappedTag<uint8_t, 16>;

// Bit `from` of eight bytes, gathered into one.
HWY_INLINE uint8_t gather_bits(const uint8_t* codes, int from) {
  constexpr uint64_t kLowestBits = 0x0101010101010101;
  return static_cast<uint8_t>((load<uint64_t>(codes) >> from & kLowestBits) * 0x0102040810204080 >>
                              56);
}

// Calls visit(byte of the blocks, first code) for each vector of the field's bytes.
template <unsigned kWidth, class Visit>
HWY_INLINE void for_each_vector(size_t count, const CodeFields& fields, Field field,
                                const Visit& visit) {
  const size_t run = field.stride * 8 / kWidth;
  const size_t lanes = field.stride == 1 ? 1 : hn::Lanes(Sixteen());
  for (size_t first = 0; first < fields.block_weights; first += run) {
    for (size_t at = 0; at < field.stride; at += lanes) {
      size_t byte = field.start + first * kWidth / 8 + at;
      for (size_t code = first + at; code < count; code += fields.block_weights) {
        visit(byte, code);
        byte += fields.block_bytes;
      }
    }
  }
}

template <unsigned kWidth>
HWY_INLINE void pack_field(Bytes codes, CodeFields fields, Field field, int from, uint8_t* blocks) {
  const Sixteen d;
  const uint8_t* const all = codes.data();
  if (kWidth == 1 && field.stride == 1) {
    return for_each_vector<kWidth>(codes.size(), fields, field,
                                   [&](size_t byte, size_t code)
                                       HWY_ATTR { blocks[byte] = gather_bits(all + code, from); });
  }
  for_each_vector<kWidth>(codes.size(), fields, field, [&](size_t byte, size_t code) HWY_ATTR {
    const auto mask = hn::Set(d, static_cast<uint8_t>(field.mask() << from));
    auto joined = hn::Set(d, kWidth == 8 ? 0x80 : 0);
    for (unsigned part = 0; part < 8 / kWidth; ++part) {
      const auto bits = hn::And(hn::LoadU(d, all + code + size_t{part} * field.stride), mask);
      const int shift = static_cast<int>(part * kWidth) - from;
      joined = hn::Xor(joined, shift == 0  ? bits
                               : shift > 0 ? hn::ShiftLeftSame(bits, shift)
                                           : hn::ShiftRightSame(bits, -shift));
    }
    hn::StoreU(joined, d, blocks + byte);
  });
}

// The low field sets the codes, and the high one adds to them.
template <unsigned kWidth>
HWY_INLINE void unpack_field(const uint8_t* blocks, CodeFields fields, Field field, int to,
                             MutableBytes codes) {
  uint8_t* const all = codes.data();
  const auto unpack_with = [&](auto d) HWY_ATTR {
    for_each_vector<kWidth>(codes.size(), fields, field, [&](size_t byte, size_t code) HWY_ATTR {
      const auto joined = hn::Xor(hn::LoadU(d, blocks + byte), hn::Set(d, kWidth == 8 ? 0x80 : 0));
      for (unsigned part = 0; part < 8 / kWidth; ++part) {
        uint8_t* const place = all + code + size_t{part} * field.stride;
        const auto bits = hn::And(hn::ShiftRightSame(joined, static_cast<int>(part * kWidth)),
                                  hn::Set(d, static_cast<uint8_t>(field.mask())));
        hn::StoreU(to == 0 ? bits : hn::Or(hn::LoadU(d, place), hn::ShiftLeftSame(bits, to)), d,
                   place);
      }
    });
  };
  field.stride == 1 ? unpack_with(hn::CappedTag<uint8_t, 1>()) : unpack_with(Sixteen());
}

// Calls run(width, field, the code's bit that it starts at), with the width as a constant.
template <class Run>
HWY_INLINE void for_each_field(const CodeFields& fields, const Run& run) {
  const auto with_width = [&](Field field, int bit) HWY_ATTR {
    if (field.width == 1) run(std::integral_constant<unsigned, 1>(), field, bit);
    if (field.width == 2) run(std::integral_constant<unsigned, 2>(), field, bit);
    if (field.width == 4) run(std::integral_constant<unsigned, 4>(), field, bit);
    if (field.width == 8) run(std::integral_constant<unsigned, 8>(), field, bit);
  };
  with_width(fields.low, 0);
  with_width(fields.high, static_cast<int>(fields.low.width));
}

}  // namespace

HWY_FLATTEN void pack_all(Bytes codes, const CodeFields& fields, uint8_t* blocks) {
  for_each_field(fields, [&](auto width, Field field, int bit)
                             HWY_ATTR { pack_field<width>(codes, fields, field, bit, blocks); });
}

HWY_FLATTEN void unpack_all(const uint8_t* blocks, const CodeFields& fields, MutableBytes codes) {
  for_each_field(fields, [&](auto width, Field field, int bit)
                             HWY_ATTR { unpack_field<width>(blocks, fields, field, bit, codes); });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(pack_all);
HWY_EXPORT(unpack_all);

void pack_fields(Bytes codes, const CodeFields& fields, uint8_t* blocks) {
  HWY_DYNAMIC_DISPATCH(pack_all)(codes, fields, blocks);
}

void unpack_fields(const uint8_t* blocks, const CodeFields& fields, MutableBytes codes) {
  HWY_DYNAMIC_DISPATCH(unpack_all)(blocks, fields, codes);
}

}  // namespace tbq
#endif
