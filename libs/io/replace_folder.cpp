#include "io/replace_folder.hpp"

#include <fcntl.h>

#include <cstdio>

#include "base/cancel.hpp"
#include "io/paths.hpp"

namespace tbq {
namespace {

void move_or_fail(const fs::path& from, const fs::path& to, const fs::path& shown) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_system(shown, "replace it");
}

void move_files(const fs::path& from, const fs::path& to) {
  for (const std::string& name : files_under(from)) {
    create_folders((to / name).parent_path());
    move_or_fail(from / name, to / name, from);
  }
}

// A folder in an overlay's lower layer cannot be renamed, but its files can, and another folder
// can take its name once it is empty.
void replace_file_by_file(const fs::path& fresh, const fs::path& target, const fs::path& aside) {
  const Cancellation not_halfway(nullptr);
  create_folders(aside);
  try {
    move_files(target, aside);
    std::error_code shows_in_the_rename;
    for (const fs::path& emptied : list_folder(target)) {
      fs::remove_all(emptied, shows_in_the_rename);
    }
    move_or_fail(fresh, target, target);
  } catch (const Error&) {
    move_files(aside, target);
    throw;
  }
}

}  // namespace

void replace_folder(const fs::path& fresh, const fs::path& target, const fs::path& aside) {
  if (std::rename(fresh.c_str(), target.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail_system(target, "move it into place");
  if (::renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0) return;
  if (errno == EXDEV) return replace_file_by_file(fresh, target, aside);
  // NFS cannot exchange. There the name is absent for a moment, but never partial.
  if (errno != EINVAL && errno != ENOSYS) fail_system(target, "replace it");
  move_or_fail(target, aside, target);
  if (std::rename(fresh.c_str(), target.c_str()) == 0) return;
  const int code = errno;
  static_cast<void>(std::rename(aside.c_str(), target.c_str()));
  fail_system(target, "replace it", code);
}

}  // namespace tbq
