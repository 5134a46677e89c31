// Puts pieces at their planned offsets, and each file's index once its tensors are done.
#pragma once

#include "engine/piece.hpp"
#include "engine/sources.hpp"
#include "io/staged_output.hpp"
#include "plan/plan.hpp"

namespace tbq {

class OrderedWriter {
 public:
  // Reserves the space. Destroying the writer undoes all that it has not committed.
  OrderedWriter(const fs::path& target, Plan& plan, const Sources& sources, Sync sync);

  void write(const Piece& piece);
  void set_checksum(size_t tensor, uint64_t checksum);
  // Completes and syncs the output, which still has its temporary name.
  void finish();
  std::vector<Stamp> commit() { return output_->commit(); }

 private:
  void complete_next_file();

  Plan& plan_;
  const Sources& sources_;
  std::unique_ptr<StagedOutput> output_;
  size_t next_file_ = 0;
};

// Gives the piece a tensor's header with the padding before it, and returns the header.
MutableBytes write_header(const PlannedTensor& planned, Piece& piece);

}  // namespace tbq
