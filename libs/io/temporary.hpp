// Temporary names beside a target.
//
// A run holds a lock on its ".tb-quant-<random>.tmp" for as long as it lives, so whoever gets
// that lock knows the owner is dead. Folders cannot be locked across NFS clients; a temporary
// folder therefore borrows the name, and the lock, of such a file.
#pragma once

#include <cstddef>

#include "io/access.hpp"
#include "io/output_file.hpp"

namespace tbq {

class Temporary {
 public:
  Temporary(const fs::path& target, Sync sync, Access access = {});
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  // Removes whatever still has one of the temporary names.
  ~Temporary();

  const fs::path& path() const { return path_; }
  OutputFile& file() { return file_; }
  // As limited for the group that new files get in this folder.
  const Access& access() const { return access_; }
  // A name for a folder that lives and dies with this object.
  fs::path claim_folder();
  // Gives the file its final name.
  void rename_to(const fs::path& target);

 private:
  fs::path path_;
  Access access_;
  OutputFile file_;
  bool has_folder_ = false;
  bool renamed_ = false;
};

bool is_temporary_name(const fs::path& path);

// Removes the temporary file at `path`, and its folder, if its owner has died.
void remove_if_abandoned(const fs::path& path);

// The same for the first `most_entries` entries of a folder.
void remove_abandoned_in(const fs::path& folder, size_t most_entries);

}  // namespace tbq
