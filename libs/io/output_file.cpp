#include "io/output_file.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tbq {
namespace {

constexpr uint64_t kWriteBackStep = 8 * kMiB;

}  // namespace

OutputFile::OutputFile(Descriptor file, fs::path shown, Sync sync)
    : file_(std::move(file)), shown_(std::move(shown)), sync_(sync) {}

void OutputFile::reserve(uint64_t size) {
  if (size == 0) return;
  const auto length = static_cast<off_t>(std::min<uint64_t>(size, INT64_MAX));
  if (TEMP_FAILURE_RETRY(::fallocate(file_.get(), 0, 0, length)) == 0) return;
  // NFS before 4.2, FUSE and sandboxes cannot reserve, and each says so in its own way. A full disk
  // then shows at a write or in finish().
  const bool unsupported = errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL;
  if (!unsupported || ::ftruncate(file_.get(), length) != 0) {
    fail_system(shown_, "reserve space for it");
  }
}

void OutputFile::write(uint64_t offset, Bytes bytes) {
  unflushed_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t put =
        ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put < 0 && errno == EINTR) continue;
    if (put <= 0) fail_system(shown_, "write it", put == 0 ? EIO : errno);
    offset += static_cast<uint64_t>(put);
    bytes = bytes.subspan(static_cast<size_t>(put));
  }
  if (sync_ == Sync::Yes && unflushed_ >= kWriteBackStep) {
    // Only starts the disk early; fsync reports any failure.
    ::sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    unflushed_ = 0;
  }
}

void OutputFile::finish() {
  if (sync_ == Sync::Yes && ::fsync(file_.get()) != 0) fail_system(shown_, "sync it");
  // NFS reports failed writes at close. Closing a copy collects them and keeps our lock.
  const int copy = ::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || ::close(copy) != 0) fail_system(shown_, "write it");
}

void sync_file(const fs::path& path) {
  const Descriptor opened(path, O_RDONLY);
  if (!opened || ::fsync(opened.get()) != 0) fail_system(path, "sync it");
}

void sync_folder(const fs::path& folder) {
  const Descriptor opened(folder, O_RDONLY | O_DIRECTORY);
  // A write-only folder cannot be opened, and some file systems cannot sync one.
  if (opened ? ::fsync(opened.get()) == 0 || errno == EINVAL : errno == EACCES) return;
  fail_system(folder, "sync the folder");
}

}  // namespace tbq
