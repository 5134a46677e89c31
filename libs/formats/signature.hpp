#pragma once

#include "io/input_file.hpp"

namespace tbq {

enum class Signature { TbmBlob, Safetensors, Unknown };

inline constexpr size_t kSignatureBytes = 32;

Signature signature_of(std::string_view head);

// What a file's first bytes say it is. Throws for what is certainly no model that we read:
// an empty file, a Git LFS pointer, or a format that we know by sight.
Signature read_signature(const InputFile& file);

void require_not_lfs_pointer(const InputFile& file);

}  // namespace tbq
