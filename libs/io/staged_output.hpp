#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/temporary.hpp"

namespace tbq {

// One file of an output. The name is relative to the output, and empty if that is one file.
struct StagedFile {
  std::string name;
  uint64_t size = 0;
};

// A file or folder that appears under its name whole, at commit(), or not at all.
class StagedOutput {
 public:
  virtual ~StagedOutput() = default;

  // Finishes the file before, so that only one is open. Visit each file once.
  virtual OutputFile& file(size_t index) = 0;
  // Brings everything to the disk, ready for commit().
  virtual void finish() = 0;
  // Replaces whatever has the name, and returns each file's stamp.
  virtual std::vector<Stamp> commit() = 0;
};

// Creates the files under a temporary name and reserves their space.
std::unique_ptr<StagedOutput> stage_output(const fs::path& target, std::vector<StagedFile> files,
                                           Sync sync, Access access);

void write_whole_file(const fs::path& target, std::string_view content, Sync sync);

}  // namespace tbq
