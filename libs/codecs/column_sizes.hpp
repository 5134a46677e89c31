// A guess at each column's importance that needs no text. Training leaves small weights where the
// inputs are large, so a column's error counts by the inverse of its weights' mean square.
#pragma once

#include <vector>

#include "codecs/codec.hpp"

namespace tbq {

class ColumnSizes {
 public:
  // Of a chunk of whole rows, whose greatest magnitude is `peak`.
  struct Finding {
    Finding(const PlainChunk& chunk, float peak);

    float unit;
    std::vector<float> squares;  // Each column's sum, in units that keep it finite.
  };

  void add(const Finding& finding);
  // 1 for a column of average size.
  std::vector<float> importance() const;

 private:
  std::vector<double> squares_;
};

}  // namespace tbq
