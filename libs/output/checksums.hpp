// A tensor's checksum is the hash of its chunks' hashes, which the workers take.
#pragma once

#include "base/hash.hpp"
#include "engine/piece.hpp"

namespace tbq {

// One piece's.
class ChunkHashes {
 public:
  void add(Bytes part) {
    if (!part.empty()) hashes_.push_back(hash(part));
  }

  // Calls work(step) for each step that has chunks, and notes which hashes each has added.
  template <class Work>
  void work_through(const Piece& piece, const Work& work) {
    for (const Step& step : piece.steps) {
      if (step.has_chunks()) work(step);
      ends_.push_back(hashes_.size());
    }
  }

  // For every piece in order. Calls done(tensor, checksum) as each tensor ends.
  template <class Done>
  void fold(const Piece& piece, RunningHash& running, const Done& done) const {
    for (size_t index = 0, begin = 0; index < ends_.size(); begin = ends_[index++]) {
      running.add(bytes_of(std::span(hashes_).subspan(begin, ends_[index] - begin)));
      if (piece.steps[index].ends_tensor) done(piece.steps[index].tensor, running.take());
    }
  }

 private:
  std::vector<uint64_t> hashes_;
  std::vector<size_t> ends_;
};

}  // namespace tbq
