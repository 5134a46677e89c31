#pragma once

#include <vector>

#include "codecs/codec.hpp"
#include "kernels/blocks/levels.hpp"

namespace tbq {

// The scales of some whole rows, for which someone else chooses the codes.
class FittedRows {
 public:
  // A code decodes to scale * level - offset.
  struct Spacing {
    float scale = 0;
    float offset = 0;
  };

  virtual ~FittedRows() = default;

  size_t group_size = 0;
  Levels levels;
  std::vector<Spacing> groups;  // Each may be replaced by what stretched() gives for it.

  // The nearest that can be stored to a group's spacing times a factor near 1.
  virtual Spacing stretched(size_t group, float factor) const = 0;
  // The codes are unsigned, one per byte.
  virtual void store(Bytes codes, PerPart<MutableBytes> out) const = 0;
};

}  // namespace tbq
