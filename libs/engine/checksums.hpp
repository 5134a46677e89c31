// A tensor's checksum is the hash of its block hashes. Workers hash the blocks.
#pragma once

#include "base/hash.hpp"
#include "engine/piece.hpp"

namespace tbq {

inline void hash_part(Bytes part, Piece& piece) {
  if (!part.empty()) piece.hashes.push_back(hash(part));
}

class Checksums {
 public:
  // Give it every piece in order. Calls done(tensor, checksum) as each tensor ends.
  template <class Done>
  void collect(const Piece& piece, const Done& done) {
    size_t begin = 0;
    for (const Step& step : piece.steps) {
      running_.add(bytes_of(std::span(piece.hashes).subspan(begin, step.hashes_end - begin)));
      begin = step.hashes_end;
      if (step.ends_tensor) done(step.tensor, running_.take());
    }
  }

 private:
  RunningHash running_;
};

}  // namespace tbq
