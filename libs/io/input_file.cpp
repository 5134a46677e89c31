#include "io/input_file.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/cancel.hpp"
#include "base/hash.hpp"

namespace tbq {

// O_NONBLOCK keeps a named pipe from hanging the open.
InputFile::InputFile(fs::path path) : path_(std::move(path)), file_(path_, O_RDONLY | O_NONBLOCK) {
  if (!file_) fail_system(path_, "open it");
  stamp_ = stamp_of(file_, path_);
  if (!stamp_.is_regular) fail(path_, "not a regular file", "save the data as a file first");
}

void InputFile::read(uint64_t offset, MutableBytes into) const {
  while (!into.empty()) {
    const ssize_t got = ::pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (got == 0) fail_changed(path_);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_system(path_, "read it");
    offset += static_cast<uint64_t>(got);
    into = into.subspan(static_cast<size_t>(got));
  }
}

std::string InputFile::read_text(uint64_t offset, uint64_t length) const {
  std::string text(length, '\0');
  read(offset, {reinterpret_cast<uint8_t*>(text.data()), text.size()});
  return text;
}

std::string InputFile::read_head(uint64_t length) const {
  return read_text(0, std::min(length, size()));
}

void InputFile::read_all(const std::function<void(uint64_t, std::string_view)>& visit) const {
  constexpr uint64_t kPart = 64 * kKiB;
  for (uint64_t offset = 0; offset < size(); offset += kPart) {
    throw_if_cancelled();
    visit(offset, read_text(offset, std::min(kPart, size() - offset)));
  }
}

uint64_t InputFile::content_hash() const {
  RunningHash running;
  read_all([&](uint64_t /*offset*/, std::string_view part) { running.add(bytes_of(part)); });
  return running.take();
}

void InputFile::expect_small_reads() const {
  // In a small file, reading ahead beats one seek for each tensor's header.
  if (size() > 64 * kMiB) ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_RANDOM);
}

void InputFile::expect_streaming() const {
  ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
}

void fail_changed(const fs::path& file) {
  fail(file, "it shrank or changed while it was being read", "let its writer finish and run again");
}

}  // namespace tbq
