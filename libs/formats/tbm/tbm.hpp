// The Tensorbit container: blobs, a JSON index, and the index's length. See docs/format.md.
#pragma once

#include "base/json.hpp"
#include "formats/format.hpp"

namespace tbq {

const Format& tbm_format();

namespace tbm {

inline constexpr const char* kChecksumKey = "xxh3";

struct File final : Model {
  JsonDocument index;
};

// Codes, scales and zero-points follow each other from `offset`. Returns where they end.
inline uint64_t place_weights(Tensor& tensor, uint64_t offset) {
  for (Extent& part : tensor.parts) {
    part.offset = offset;
    offset = part.end();
  }
  return offset;
}

std::unique_ptr<Model> read(const fs::path& path);
std::unique_ptr<Policy> policy(const Model& source);
void lay_out(const File& source, Plan& plan);
std::string first_difference(const File& output, const File& source);

}  // namespace tbm
}  // namespace tbq
