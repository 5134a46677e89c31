// Reads a piece's chunks of a converted model, hashing them on the way.
#pragma once

#include "engine/piece_reader.hpp"
#include "output/checksums.hpp"

namespace tbq {

class StoredReader {
 public:
  using TensorOf = std::function<const Tensor&(const Step&)>;

  StoredReader(const Sources& sources, const Piece& piece, Workspace& workspace,
               const TensorOf& tensor_of)
      : reader_(
            sources, piece, workspace,
            [tensor_of](const Step& step) { return step.whole(tensor_of(step)).parts[kValues]; }),
        workspace_(workspace) {}

  // Ask in the order of the steps. The result lasts until the next call.
  StoredChunk read(const Tensor& tensor, Section section, const Chunk& chunk, ChunkHashes& hashes);
  void confirm() const { reader_.confirm(); }

 private:
  PieceReader reader_;
  Workspace& workspace_;
};

}  // namespace tbq
