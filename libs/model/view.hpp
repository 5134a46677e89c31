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

  // After `skip` weights, deals from `piles` piles in turn, over and over. Each pile is `height`
  // cards that follow each other in the source, and each card is `card` weights.
  struct Shuffle {
    uint64_t piles = 1;
    uint64_t height = 1;
    uint64_t card = 1;
    uint64_t skip = 0;

    bool moves() const { return piles > 1 && height > 1; }
  };

  enum class Change : uint8_t { None, AddOne, NegatedExp };

  // Of `slice_weights` each, one after the other.
  std::vector<Slice> slices;
  uint64_t slice_weights = 0;
  Shuffle shuffle;
  Change change = Change::None;
  // The weights themselves, for a tensor that has no slices.
  std::vector<float> constants;

  static View of(size_t index, const Tensor& tensor) { return {{{index, 0}}, tensor.count}; }

  // Whether it shows one run of one tensor as it is.
  bool is_plain() const { return slices.size() == 1 && !shuffle.moves() && change == Change::None; }

  // Calls visit(place in the stretch, source tensor, its weights) for runs that cover the stretch.
  template <class Visit>
  void for_each_run(Stretch stretch, const Visit& visit) const {
    const auto [piles, height, card, skip] = shuffle;
    for (uint64_t at = stretch.first; at < stretch.end();) {
      const Slice& slice = slices[at / slice_weights];
      uint64_t from = at % slice_weights;
      uint64_t length = (from < skip ? skip : slice_weights) - from;
      if (shuffle.moves() && from >= skip) {
        const uint64_t dealt = (from - skip) / card % (piles * height);
        length = card - (from - skip) % card;
        from += (dealt % piles * height + dealt / piles) * card - dealt * card;
      }
      length = std::min(length, stretch.end() - at);
      visit(at - stretch.first, slice.tensor, Stretch{slice.first + from, length});
      at += length;
    }
  }
};

}  // namespace tbq
