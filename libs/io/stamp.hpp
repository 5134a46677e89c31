#pragma once

#include <cstdint>
#include <optional>

#include "base/error.hpp"
#include "io/descriptor.hpp"

namespace tbq {

// What the file system says about one version of one file.
struct Stamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  uint64_t modified_ns = 0;
  uint64_t changed_ns = 0;
  bool is_regular = false;
  bool is_folder = false;
  uint32_t mode = 0;
  uint64_t group = 0;

  bool operator==(const Stamp&) const = default;
  bool same_file(const Stamp& other) const {
    return device == other.device && inode == other.inode;
  }
  // True across a new link or mode, which only move the change time.
  bool same_content(const Stamp& other) const {
    return same_file(other) && size == other.size && modified_ns == other.modified_ns;
  }
};

// Follows links. Nothing if there is no such file; other failures throw.
std::optional<Stamp> stamp_of(const fs::path& path);
Stamp stamp_of(const Descriptor& file, const fs::path& name);

}  // namespace tbq
