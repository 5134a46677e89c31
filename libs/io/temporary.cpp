#include "io/temporary.hpp"

#include <sys/file.h>

#include <cstdio>
#include <random>

#include "base/text.hpp"

namespace tbq {
namespace {

constexpr std::string_view kPrefix = ".tb-quant-";
constexpr std::string_view kSuffix = ".tmp";

fs::path folder_of(const fs::path& temporary) { return temporary.native() + ".d"; }

fs::path random_name() {
  thread_local std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  return std::string(kPrefix) + hex16(random()) + std::string(kSuffix);
}

Descriptor create_locked(const fs::path& target, Access& access, fs::path& path) {
  while (true) {
    path = target.parent_path() / random_name();
    Descriptor file(path, O_WRONLY | O_CREAT | O_EXCL, access.file_mode());
    if (!file && errno == EEXIST) continue;
    if (!file) fail_system(target, "create a file in its folder");
    // Its group shows only now. A chmod would not shut out whoever has opened it meanwhile.
    if (access.limit_to_group(stamp_of(file, target).group)) {
      ::unlink(path.c_str());
      continue;
    }
    // Without lock support nobody else gets the lock either, so the file is just as safe.
    const bool taken = ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    // Between the open and the lock, another run may have taken the file for abandoned.
    if (!taken && (::access(path.c_str(), F_OK) == 0 || errno != ENOENT)) return file;
  }
}

// Renames first: if a mount's locks are only local and the owner lives on another host, it then
// fails outright instead of publishing a half-deleted folder.
bool remove_folder_of(const fs::path& temporary) {
  const fs::path doomed = temporary.native() + ".x";
  std::error_code error;
  fs::remove_all(doomed, error);
  if (std::rename(folder_of(temporary).c_str(), doomed.c_str()) != 0) return errno == ENOENT;
  fs::remove_all(doomed, error);
  return !error;
}

}  // namespace

Temporary::Temporary(const fs::path& target, Sync sync, Access access)
    : access_(access), file_(create_locked(target, access_, path_), target, sync) {}

Temporary::~Temporary() {
  std::error_code error;
  if (has_folder_) fs::remove_all(folder_of(path_), error);
  // A folder that would not go keeps its file, so that a later run finds it.
  if (!renamed_ && !error) ::unlink(path_.c_str());
}

fs::path Temporary::claim_folder() {
  has_folder_ = true;
  return folder_of(path_);
}

void Temporary::rename_to(const fs::path& target) {
  if (std::rename(path_.c_str(), target.c_str()) != 0) fail_system(target, "move it into place");
  renamed_ = true;
}

bool is_temporary_name(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with(kPrefix) && name.find(kSuffix) == kPrefix.size() + 16;
}

void remove_if_abandoned(const fs::path& path) {
  if (!is_temporary_name(path) || path.extension() != kSuffix) return;
  const Descriptor file(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file || ::flock(file.get(), LOCK_EX | LOCK_NB) != 0) return;
  if (remove_folder_of(path)) ::unlink(path.c_str());
}

void remove_abandoned_in(const fs::path& folder, size_t most_entries) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error);
       entry != fs::directory_iterator() && most_entries-- > 0; entry.increment(error)) {
    remove_if_abandoned(entry->path());
  }
}

}  // namespace tbq
