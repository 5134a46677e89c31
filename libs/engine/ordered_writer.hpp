// Puts pieces at their planned offsets, and each file's index once its tensors are done.
#pragma once

#include <functional>

#include "engine/piece.hpp"
#include "engine/sources.hpp"
#include "formats/layout.hpp"
#include "io/staged_output.hpp"

namespace tbq {

class OrderedWriter {
 public:
  OrderedWriter(const fs::path& target, Layout& layout, const Sources& sources, Sync sync);

  void write(const Piece& piece);
  void set_checksum(size_t tensor, uint64_t checksum);
  // Completes and syncs the output, which still has its temporary name.
  void finish(const std::function<void()>& checkpoint);
  std::vector<Stamp> commit() { return output_->commit(); }

 private:
  void complete_next_file(const std::function<void()>& checkpoint);

  Layout& layout_;
  const Sources& sources_;
  std::unique_ptr<StagedOutput> output_;
  size_t next_file_ = 0;
};

}  // namespace tbq
