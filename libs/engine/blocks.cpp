#include "engine/blocks.hpp"

namespace tbq {

StageBlocks::StageBlocks(const Tensor& tensor, Stage stage) : geometry_(tensor) {
  if (stage == Stage::Header) bytes_ = &tensor.header;
  if (stage == Stage::Masks) bytes_ = &tensor.masks;
}

uint64_t StageBlocks::count() const {
  return bytes_ != nullptr ? ceil_div(bytes_->size, kBlockBytes) : geometry_.blocks();
}

Block StageBlocks::at(uint64_t index) const {
  if (bytes_ == nullptr) return geometry_.block(index);
  const uint64_t first = index * kBlockBytes;
  const uint64_t end = std::min(first + kBlockBytes, bytes_->size);
  return {first, end - first, bytes_->part(first, end), {}, {}};
}

Block StageBlocks::joined(const Step& step) const {
  Block all = at(step.first_block);
  const Block last = at(step.end_block - 1);
  all.count = last.first + last.count - all.first;
  for (Extent Block::*part : {&Block::values, &Block::scales, &Block::zero_points}) {
    (all.*part).size = (last.*part).end() - (all.*part).offset;
  }
  return all;
}

Extent counterpart(const Tensor& plain, Stage stage, const Block& block) {
  const uint64_t end = block.first + block.count;
  if (stage == Stage::Masks) return plain.masks.part(block.first, end);
  const Geometry geometry(plain);
  return plain.values.part(geometry.value_bytes(block.first), geometry.value_bytes(end));
}

}  // namespace tbq
