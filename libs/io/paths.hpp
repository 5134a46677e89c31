#pragma once

#include <functional>
#include <map>
#include <span>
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

using Listing = std::vector<fs::directory_entry>;

// Sorted by name, so that nothing depends on the file system's order.
Listing list_folder(const fs::path& folder);

// A folder, and not a link to one.
bool is_real_folder(const fs::directory_entry& entry);

// Calls visit(name under the root, entries) for `root`, and then for each real folder that the
// visit leaves among the entries. One that cannot be listed is an error, unless there is a handler.
void walk_folders(const fs::path& root, const std::function<void(const fs::path&, Listing&)>& visit,
                  const std::function<void(const fs::path&, const Error&)>& on_unreadable = {});

// The names under a folder of all that is no real folder. Stops soon after `most`.
std::vector<std::string> files_under(const fs::path& root, size_t most = SIZE_MAX);

}  // namespace tbq
