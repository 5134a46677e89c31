#include "engine/stored_reader.hpp"

#include "engine/block_codec.hpp"
#include "engine/checksums.hpp"

namespace tbq {

StoredReader::StoredReader(const Sources& sources, Piece& piece, Workspace& workspace)
    : sources_(sources),
      reader_(sources, piece, workspace,
              [&tensors = sources.model().tensors](const Step& step) {
                return StageBlocks(tensors[step.tensor], step.stage).joined(step).values;
              }),
      piece_(piece),
      workspace_(workspace) {}

void StoredReader::begin(const Step& step) {
  tensor_ = &sources_.model().tensors[step.tensor];
  blocks_.emplace(*tensor_, step.stage);
  holds_codes_ = step.stage == Stage::Values && tensor_->encoding() != nullptr;
}

Bytes StoredReader::read(const Block& block) {
  values_ = reader_.bytes(block.values, workspace_.stored_values);
  if (tensor_->checksum) hash_part(values_, piece_);
  if (!holds_codes_) return values_;

  // A block that starts inside a group also needs that group's grid, which an earlier one owns.
  const Geometry& geometry = blocks().geometry();
  const uint64_t start = block.first - block.first % geometry.group_size();
  const uint64_t end = block.first + block.count;
  const Extent scales =
      tensor_->scales.part(geometry.scale_bytes(start), geometry.scale_bytes(end));
  const Extent zero_points =
      tensor_->zero_points.part(geometry.zero_point_bytes(start), geometry.zero_point_bytes(end));
  const MutableBytes both = workspace_.stored_grids.take(scales.size + zero_points.size);
  reader_.read(scales, both.first(scales.size));
  reader_.read(zero_points, both.last(zero_points.size));
  scales_ = both.first(scales.size);
  zero_points_ = both.last(zero_points.size);
  if (tensor_->checksum) {
    hash_part(scales_.last(block.scales.size), piece_);
    hash_part(zero_points_.last(block.zero_points.size), piece_);
  }
  return values_;
}

std::pair<Bytes, const Grid*> StoredReader::load(const Block& block) {
  const BlockCodec codec(*tensor_);
  const MutableBytes codes = workspace_.codes.take(block.count);
  const auto grids =
      workspace_.grids.take(scales_.size() / size_of(tensor_->encoding()->codebook.scale_type));
  codec.load_codes(values_, codes);
  codec.load_grids(scales_, zero_points_, grids);
  return {codes, grids.data()};
}

}  // namespace tbq
