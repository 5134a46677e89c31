// INT4 and INT8 in groups, each with a scale and perhaps a zero-point. See docs/format.md.
#pragma once

#include "codecs/codec.hpp"

namespace tbq {

enum class Packing : uint8_t {
  Flat,  // One run of codes; symmetric ones in two's complement; a byte per zero-point.
  Rows,  // Rows padded to 32-bit words; unsigned codes; zero-points packed down the rows.
};

// A chunk of a row-packed tensor holds whole rows.
inline constexpr uint64_t kWidestPackedRow = kChunkWeights;

// A `group_size` of 0 is one group for the whole tensor.
CodecPtr integer_codec(IntegerType integers, uint64_t group_size, Packing packing);

}  // namespace tbq
