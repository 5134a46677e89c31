// Holds the bytes of a plan's calibrated tensors, which are made in another order than the output
// is written in. It is a temporary file beside the output.
#pragma once

#include <mutex>

#include "io/input_file.hpp"
#include "io/temporary.hpp"
#include "model/chunks.hpp"
#include "plan/plan.hpp"

namespace tbq {

class Spool {
 public:
  // The plan must be laid out, and outlive this. Reserves the space.
  Spool(const fs::path& target, const Plan& plan, const Access& access);

  // Any thread may call these, with a chunk of the plan's tensor of that index.
  void write(size_t tensor, const Chunk& chunk, const PerPart<MutableBytes>& parts);
  void read(size_t tensor, const Chunk& chunk, const PerPart<MutableBytes>& parts) const;
  // Between the writing and the reading.
  void finish();

 private:
  uint64_t offset_of(size_t tensor, const Chunk& chunk, size_t part) const;

  const Plan& plan_;
  std::vector<PerPart<uint64_t>> offsets_;
  std::mutex mutex_;
  Temporary file_;
  std::optional<InputFile> written_;
};

}  // namespace tbq
