// Reads a piece's blocks of a converted model, hashing them on the way.
#pragma once

#include "engine/blocks.hpp"
#include "engine/piece_reader.hpp"

namespace tbq {

class StoredReader {
 public:
  StoredReader(const Sources& sources, Piece& piece, Workspace& workspace);

  // Turns to the piece's next step, which all that follows refers to.
  void begin(const Step& step);
  const StageBlocks& blocks() const { return blocks_.value(); }
  bool holds_codes() const { return holds_codes_; }

  // Returns the block's values as stored.
  Bytes read(const Block& block);

  // Calls visit(first weight in the block, codes, grids) for each run of the block last read.
  template <class Visit>
  void unpack(const Block& block, const Visit& visit) {
    const auto [codes, grids] = load(block);
    const uint64_t first_group = block.first / blocks().geometry().group_size();
    for_each_run(blocks().geometry(), block,
                 [&, codes = codes, grids = grids](uint64_t group, size_t from, size_t to) {
                   visit(from, codes.subspan(from, to - from), grids + (group - first_group));
                 });
  }

  void confirm() const { reader_.confirm(); }

 private:
  std::pair<Bytes, const Grid*> load(const Block& block);

  const Sources& sources_;
  const Tensor* tensor_ = nullptr;
  std::optional<StageBlocks> blocks_;
  bool holds_codes_ = false;
  PieceReader reader_;
  Piece& piece_;
  Workspace& workspace_;
  Bytes values_;
  Bytes scales_;
  Bytes zero_points_;
};

}  // namespace tbq
