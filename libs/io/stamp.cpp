#include "io/stamp.hpp"

#include <sys/stat.h>

namespace tbq {
namespace {

uint64_t nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

Stamp from_status(const struct stat& status) {
  return {status.st_dev,
          status.st_ino,
          static_cast<uint64_t>(status.st_size),
          nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim),
          S_ISREG(status.st_mode),
          S_ISDIR(status.st_mode),
          status.st_mode & 07777,
          status.st_gid};
}

}  // namespace

std::optional<Stamp> stamp_of(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return from_status(status);
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  fail_system(path, "examine it");
}

Stamp stamp_of(const Descriptor& file, const fs::path& name) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) fail_system(name, "examine it");
  return from_status(status);
}

}  // namespace tbq
