// What a file's name and first bytes say of it, for formats that we read and those that we do not.
#pragma once

#include "io/input_file.hpp"

namespace tbq {

// Returns the first bytes. Throws for what is certainly no model that we read: an empty file, a
// Git LFS pointer, or a format that we know by sight.
std::string read_signature(const InputFile& file);

void require_not_lfs_pointer(const InputFile& file);

// The ending in lower case, if some tool gives it to files of weights; else "".
std::string weights_ending(const fs::path& path);

// For a search: the ending fits, and it is neither a folder nor macOS's notes on another file.
bool is_file_named(const fs::directory_entry& entry, std::string_view extension);
uint64_t size_or_zero(const fs::directory_entry& entry);

// By its name, a link's target's name or its content, it may be a model of any format.
bool may_hold_weights(const fs::path& path);

}  // namespace tbq
