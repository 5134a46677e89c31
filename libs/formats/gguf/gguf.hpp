// llama.cpp's container: keys, tensor entries, then aligned data. See docs/gguf.md.
#pragma once

#include "formats/format.hpp"
#include "formats/gguf/metadata.hpp"

namespace tbq {

const Format& gguf_format();

namespace gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr uint32_t kVersion = 3;
inline constexpr uint64_t kLargestHeader = 256 * kMiB;
inline constexpr size_t kLongestTensorName = 63;

// Our own keys, which llama.cpp ignores.
inline constexpr std::string_view kOwnPrefix = "tb_quant.";
inline constexpr const char* kRecordName = "tb_quant.record";
inline constexpr const char* kChecksumsName = "tb_quant.xxh3";

struct File final : Model {
  Metadata metadata;  // Of the first part, without the keys that describe the splitting.
};

uint64_t alignment_of(const Metadata& metadata);
// Covers every key but our own, in any order, and each tensor's name, shape and type.
std::string hash_of_header(const Metadata& metadata, std::span<const Tensor* const> tensors);

// `path` may be any part of a split model.
std::unique_ptr<File> read(const fs::path& path);
void lay_out(Metadata metadata, const fs::path& source, Plan& plan);
// Without the keys that say how the weights are stored.
Metadata description_in(const Metadata& metadata);

}  // namespace gguf
}  // namespace tbq
