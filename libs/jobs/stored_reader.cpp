#include "jobs/stored_reader.hpp"

namespace tbq {

StoredChunk StoredReader::read(const Tensor& tensor, Section section, const Chunk& chunk,
                               ChunkHashes& hashes) {
  StoredChunk stored = {tensor.dimensions(), chunk.stretch};
  stored.parts[kValues] = reader_.bytes(chunk.parts[kValues], workspace_.stored_values);
  if (section == Section::Payload && tensor.parts[kScales].size > 0) {
    const Chunk wider = Chunks(tensor, section).with_context(chunk);
    MutableBytes room =
        workspace_.stored_scales.take(wider.parts[kScales].size + wider.parts[kZeroPoints].size);
    for (const Part part : {kScales, kZeroPoints}) {
      reader_.read(wider.parts[part], room.first(wider.parts[part].size));
      stored.parts[part] = room.first(wider.parts[part].size);
      room = room.subspan(wider.parts[part].size);
    }
  }
  for (size_t part = 0; part < kParts && tensor.checksum; ++part) {
    hashes.add(stored.parts[part].last(chunk.parts[part].size));
  }
  return stored;
}

}  // namespace tbq
