// The bit fields of blocks, which all have one form.
#pragma once

#include "base/bytes.hpp"

namespace tbq {

// `width` bits of each of a block's values. The first `stride` values take the lowest bits of as
// many bytes from `start`, the next take the bits above, and so on until those bytes are full.
struct Field {
  unsigned start;
  unsigned width;
  unsigned stride;

  constexpr unsigned byte_of(unsigned index) const {
    return start + index / (stride * 8 / width) * stride + index % stride;
  }
  constexpr unsigned shift_of(unsigned index) const { return index / stride % (8 / width) * width; }
  constexpr unsigned mask() const { return (1U << width) - 1; }

  constexpr unsigned get(const uint8_t* block, unsigned index) const {
    return static_cast<unsigned>(block[byte_of(index)] >> shift_of(index)) & mask();
  }
  // Values must be put in order.
  constexpr void put(uint8_t* block, unsigned index, unsigned value) const {
    const unsigned earlier = shift_of(index) == 0 ? 0 : block[byte_of(index)];
    block[byte_of(index)] = static_cast<uint8_t>(earlier | (value & mask()) << shift_of(index));
  }
};

// Where a block's codes lie: their low bits, and their high bits if that field has a width.
// A stride is 1 or a multiple of 16. Codes of 8 bits are stored in two's complement.
struct CodeFields {
  size_t block_weights;
  size_t block_bytes;
  Field low;
  Field high = {};
};

// For whole blocks, with one code per byte.
void pack_fields(Bytes codes, const CodeFields& fields, uint8_t* blocks);
void unpack_fields(const uint8_t* blocks, const CodeFields& fields, MutableBytes codes);

}  // namespace tbq
