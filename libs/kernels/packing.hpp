// Between one code per byte and the stored form: two 4-bit codes to a byte, low nibble first.
#pragma once

#include "base/bytes.hpp"

namespace tbq {

enum class Signedness : bool { Unsigned, TwosComplement };

// Two's complement differs from an offset of half the range in a code's top bit alone.
constexpr uint8_t bit_to_flip(unsigned bits, Signedness stored_as) {
  return stored_as == Signedness::Unsigned ? 0 : static_cast<uint8_t>(1U << (bits - 1));
}

// An odd count of 4-bit codes leaves the last high nibble zero.
void pack(Bytes codes, unsigned bits, Signedness stored_as, uint8_t* packed);
void unpack(const uint8_t* packed, unsigned bits, Signedness stored_as, MutableBytes codes);

}  // namespace tbq
