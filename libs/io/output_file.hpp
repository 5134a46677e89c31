#pragma once

#include "base/bytes.hpp"
#include "io/stamp.hpp"

namespace tbq {

// Whether output must reach the disk before it gets its name.
enum class Sync : bool { No, Yes };

// A file that is written by position, with every call checked.
class OutputFile {
 public:
  // Errors name `shown`, the path that the user knows.
  OutputFile(Descriptor file, fs::path shown, Sync sync);

  const Descriptor& descriptor() const { return file_; }

  // Gives the file its size. What is never written reads as zeros.
  void reserve(uint64_t size);
  void write(uint64_t offset, Bytes bytes);
  // Throws whatever error the file system has put off until now.
  void finish();

 private:
  Descriptor file_;
  fs::path shown_;
  Sync sync_;
  uint64_t unflushed_ = 0;
};

void sync_file(const fs::path& path);
void sync_folder(const fs::path& folder);

}  // namespace tbq
