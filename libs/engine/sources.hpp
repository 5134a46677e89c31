// The files that worker threads read a model from.
#pragma once

#include <deque>
#include <mutex>

#include "io/input_file.hpp"
#include "model/model.hpp"

namespace tbq {

// A model's files, of which only a few are open at a time.
class Sources {
 public:
  explicit Sources(const Model& model);

  const Model& model() const { return model_; }
  std::shared_ptr<const InputFile> file(uint32_t index) const;
  Bytes read(const Extent& extent, Buffer<uint8_t>& buffer) const;

  // Throws if any file is no longer the one whose index was read.
  void require_unchanged() const;

 private:
  std::shared_ptr<const InputFile> open(uint32_t index) const;

  const Model& model_;
  std::shared_ptr<const InputFile> first_;  // Needs no lock, and most models have no other.
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<uint32_t, std::shared_ptr<const InputFile>>> recent_;
};

}  // namespace tbq
