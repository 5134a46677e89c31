#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace tbq {

// An absolute path without links or dots, whether or not it exists yet.
fs::path resolve(const fs::path& path);

// Resolves many paths, and each of their folders only once.
class PathResolver {
 public:
  fs::path resolve(const fs::path& path);

 private:
  std::map<std::string, fs::path> folders_;
};

// Both paths must be resolved.
bool is_or_contains(const fs::path& outer, const fs::path& inner);

// A file of an output; the output itself for an empty name.
fs::path path_within(const fs::path& output, const std::string& name);

void create_folders(const fs::path& folder);

// Sorted by name, so that nothing depends on the file system's order.
std::vector<fs::directory_entry> list_folder(const fs::path& folder);

// A folder, and not a link to one.
bool is_real_folder(const fs::directory_entry& entry);

}  // namespace tbq
