#pragma once

#include <cstdint>

namespace tbq::tbm {

inline constexpr uint32_t kBlobMagic = 0x31304254;
inline constexpr uint32_t kBlobVersion = 1;
inline constexpr uint64_t kBlobHeaderSize = 4096;

// The start of a blob, as stored. Zeros follow up to kBlobHeaderSize.
struct [[gnu::packed]] BlobHeader {
  uint32_t magic;
  uint32_t version;
  uint32_t nm_n;
  uint32_t nm_m;
  uint64_t num_weights;
  uint64_t num_mask_bytes;
  uint64_t weights_offset;  // From the blob's start, as is masks_offset.
  uint64_t masks_offset;
  uint8_t precision;
};
static_assert(sizeof(BlobHeader) == 49);

// The codes below these are FloatType's values.
inline constexpr uint8_t kPrecisionInt8 = 7;
inline constexpr uint8_t kPrecisionInt4 = 8;

}  // namespace tbq::tbm
