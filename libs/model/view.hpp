// Where in the source an output tensor's weights come from.
#pragma once

#include <algorithm>

#include "model/tensor.hpp"

namespace tbq {

struct View {
  struct Slice {
    size_t tensor = 0;
    uint64_t first = 0;
  };

  // Of `slice_weights` each, one after the other.
  std::vector<Slice> slices;
  uint64_t slice_weights = 0;
  // If not 0, each run of this many rows takes its two halves' rows in turn.
  uint64_t interleaved_rows = 0;
  uint64_t row_weights = 0;
  float addend = 0;
  // The weights themselves, for a tensor that has no slices.
  std::vector<float> constants;

  static View of(size_t index, const Tensor& tensor) { return {{{index, 0}}, tensor.count}; }

  // Whether it shows one run of one tensor as it is.
  bool is_plain() const { return slices.size() == 1 && interleaved_rows == 0 && addend == 0; }

  // Calls visit(place in the stretch, source tensor, its weights) for runs that cover the stretch.
  template <class Visit>
  void for_each_run(Stretch stretch, const Visit& visit) const {
    for (uint64_t at = stretch.first; at < stretch.end();) {
      const Slice& slice = slices[at / slice_weights];
      uint64_t from = at % slice_weights;
      uint64_t length = slice_weights - from;
      if (interleaved_rows != 0) {
        const uint64_t row = from / row_weights % interleaved_rows;
        length = row_weights - from % row_weights;
        from += (row / 2 + row % 2 * interleaved_rows / 2) * row_weights - row * row_weights;
      }
      length = std::min(length, stretch.end() - at);
      visit(at - stretch.first, slice.tensor, Stretch{slice.first + from, length});
      at += length;
    }
  }
};

}  // namespace tbq
