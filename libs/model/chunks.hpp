// How a tensor divides into chunks, which follows from its index entry alone.
#pragma once

#include <algorithm>

#include "model/tensor.hpp"

namespace tbq {

// In the order that a tensor's checksum takes them.
enum class Section : uint8_t { Header, Payload, Masks };

struct Chunk {
  Stretch stretch;        // In weights; in bytes for whatever is only copied.
  PerPart<Extent> parts;  // With the scales and zero-points of the groups that start in it.

  uint64_t bytes() const {
    return parts[kValues].size + parts[kScales].size + parts[kZeroPoints].size;
  }
};

class Chunks {
 public:
  // The tensor must outlive this.
  Chunks(const Tensor& tensor, Section section) : tensor_(tensor) {
    if (section == Section::Header) bytes_ = &tensor.header;
    if (section == Section::Masks) bytes_ = &tensor.masks;
    if (section == Section::Payload && tensor.is_opaque()) bytes_ = &tensor.parts[kValues];
    units_ = bytes_ != nullptr ? bytes_->size : tensor.count;
    size_ = bytes_ != nullptr ? kChunkBytes : tensor.codec->chunk_weights(tensor.dimensions());
  }

  uint64_t count() const { return ceil_div(units_, size_); }
  Chunk at(uint64_t index) const { return joined(index, index + 1); }
  // Chunks [first, end) as one.
  Chunk joined(uint64_t first, uint64_t end) const {
    return of({first * size_, std::min(end * size_, units_) - first * size_});
  }

  // A chunk that starts inside a group also needs that group's scale, which an earlier one owns.
  Chunk with_context(const Chunk& chunk) const {
    const uint64_t start = tensor_.codec->context_start(tensor_.dimensions(), chunk.stretch.first);
    return of({start, chunk.stretch.end() - start});
  }

  Chunk of(Stretch stretch) const {
    if (bytes_ != nullptr) return {stretch, {bytes_->part(stretch.first, stretch.end())}};
    const auto from = tensor_.codec->bytes(tensor_.dimensions(), stretch.first);
    const auto to = tensor_.codec->bytes(tensor_.dimensions(), stretch.end());
    Chunk chunk = {stretch};
    for (size_t part = 0; part < kParts; ++part) {
      chunk.parts[part] = tensor_.parts[part].part(from[part], to[part]);
    }
    return chunk;
  }

 private:
  const Tensor& tensor_;
  const Extent* bytes_ = nullptr;
  uint64_t units_;
  uint64_t size_;
};

}  // namespace tbq
