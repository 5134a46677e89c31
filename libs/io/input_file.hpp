#pragma once

#include <functional>
#include <string>

#include "base/bytes.hpp"
#include "io/stamp.hpp"

namespace tbq {

// A regular file that any number of threads read by position.
class InputFile {
 public:
  explicit InputFile(fs::path path);

  const fs::path& path() const { return path_; }
  const Stamp& stamp() const { return stamp_; }
  uint64_t size() const { return stamp_.size; }
  const Descriptor& descriptor() const { return file_; }

  // Fills all of `into`, or throws.
  void read(uint64_t offset, MutableBytes into) const;
  std::string read_text(uint64_t offset, uint64_t length) const;
  // The first `length` bytes, or the whole of a shorter file.
  std::string read_head(uint64_t length) const;

  // Calls visit(offset, text) for the whole file, a little at a time.
  void read_all(const std::function<void(uint64_t, std::string_view)>& visit) const;
  uint64_t content_hash() const;

  // Tells the kernel that reads will jump about, so it should not read ahead.
  void expect_small_reads() const;
  void expect_streaming() const;

 private:
  fs::path path_;
  Descriptor file_;
  Stamp stamp_;
};

[[noreturn]] void fail_changed(const fs::path& file);

}  // namespace tbq
