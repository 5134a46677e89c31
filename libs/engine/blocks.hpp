// The blocks that a step covers.
#pragma once

#include <algorithm>

#include "engine/piece.hpp"

namespace tbq {

// Headers and masks are plain bytes: blocks with only `values`.
class StageBlocks {
 public:
  StageBlocks(const Tensor& tensor, Stage stage);

  const Geometry& geometry() const { return geometry_; }
  uint64_t count() const;
  Block at(uint64_t index) const;
  // All of a step's blocks as one.
  Block joined(const Step& step) const;

 private:
  Geometry geometry_;
  const Extent* bytes_ = nullptr;
};

// Where an unquantized tensor keeps the same weights or masks as a block of its other form.
Extent counterpart(const Tensor& plain, Stage stage, const Block& block);

// Calls visit(group, from, to) for stretches of a block, counted from its start, that each begin
// a group or lie inside one: the whole block, unless groups are wide.
template <class Visit>
void for_each_run(const Geometry& geometry, const Block& block, const Visit& visit) {
  const uint64_t size = geometry.group_size();
  for (uint64_t from = 0; from < block.count;) {
    const uint64_t group = (block.first + from) / size;
    const uint64_t group_end = (group + 1) * size - block.first;
    const uint64_t to = geometry.has_wide_groups() ? std::min(group_end, block.count) : block.count;
    visit(group, from, to);
    from = to;
  }
}

// The bytes of `part`, given those of `whole`.
template <class Byte>
std::span<Byte> slice(std::span<Byte> bytes, const Extent& whole, const Extent& part) {
  return bytes.subspan(part.offset - whole.offset, part.size);
}

}  // namespace tbq
