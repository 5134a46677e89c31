// Reading a model's bytes from worker threads.
#pragma once

#include <deque>
#include <mutex>

#include "engine/piece.hpp"
#include "io/mapped_window.hpp"
#include "kernels/quantize.hpp"

namespace tbq {

// A model's files, of which only a few are open at a time.
class Sources {
 public:
  explicit Sources(const Model& model);

  const Model& model() const { return model_; }
  std::shared_ptr<const InputFile> file(uint32_t index) const;
  void read(const Extent& extent, MutableBytes into, Workspace& workspace) const;

  // Throws if any file is no longer the one whose index was read.
  void require_unchanged() const;

 private:
  std::shared_ptr<const InputFile> open(uint32_t index) const;

  const Model& model_;
  std::shared_ptr<const InputFile> first_;  // Needs no lock, and most models have no other.
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<uint32_t, std::shared_ptr<const InputFile>>> recent_;
};

// Gives the parts of one extent, from a mapped window where that pays and by reading otherwise.
class ExtentReader {
 public:
  ExtentReader(const Sources& sources, const Extent& whole, Workspace& workspace);

  // Each result lasts until the next use of the same buffer.
  Bytes bytes(const Extent& part, Buffer<uint8_t>& buffer);
  Weights weights(const Extent& part, FloatType type);

  // Throws if what it gave was not the file's content. Call it before results leave the task.
  void confirm() const;

 private:
  std::shared_ptr<const InputFile> file_;
  Extent whole_;
  Workspace& workspace_;
  std::optional<MappedWindow> window_;
};

}  // namespace tbq
