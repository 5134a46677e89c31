// A piece's input, from mapped windows where that pays and by reading otherwise.
#pragma once

#include <functional>

#include "engine/piece.hpp"
#include "engine/sources.hpp"
#include "io/mapped_window.hpp"

namespace tbq {

// Steps whose bytes lie close together share a window, so small tensors cost no call each.
class PieceReader {
 public:
  // The bytes that a step will ask for, which may be none.
  using ExtentOf = std::function<Extent(const Step&)>;

  PieceReader(const Sources& sources, const Piece& piece, Workspace& workspace, ExtentOf extent_of);
  PieceReader(const PieceReader&) = delete;
  PieceReader& operator=(const PieceReader&) = delete;
  ~PieceReader() { close_window(); }

  // Ask in the order of the steps. Each result lasts until the next call.
  Bytes bytes(const Extent& part, Buffer<uint8_t>& buffer);

  void copy(const Extent& part, MutableBytes into);
  // Any part, in any order, and never from a window.
  void read(const Extent& part, MutableBytes into);

  // Throws if what it gave was not the file's content. Call it before results leave the task.
  void confirm() const;

 private:
  const InputFile& file(uint32_t index);
  void close_window();
  Extent next_stretch();
  // Empty if the part has to be read.
  Bytes mapped(const Extent& part);

  const Sources& sources_;
  std::span<const Step> steps_ahead_;
  Workspace& workspace_;
  ExtentOf extent_of_;
  Extent stretch_;
  std::optional<MappedWindow> window_;
  double mapping_seconds_ = 0;
  std::shared_ptr<const InputFile> file_;  // Held, since asking for a shard takes a lock.
  uint32_t file_index_ = 0;
};

}  // namespace tbq
