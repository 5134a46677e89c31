// One tensor of a model, and where its bytes lie.
#pragma once

#include <vector>

#include "base/error.hpp"
#include "codecs/codec.hpp"

namespace tbq {

struct Extent {
  uint32_t file = 0;
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return add_sizes(offset, size); }
  bool contains(const Extent& other) const {
    return file == other.file && offset <= other.offset && other.end() <= end();
  }
  Extent part(uint64_t from, uint64_t to) const { return {file, offset + from, to - from}; }
};

// The bytes of `part`, given those of `whole`.
template <class Byte>
std::span<Byte> slice(std::span<Byte> bytes, const Extent& whole, const Extent& part) {
  return bytes.subspan(part.offset - whole.offset, part.size);
}

struct Tensor {
  std::string name;
  std::vector<uint64_t> shape;  // Outermost first.
  uint64_t count = 0;
  uint64_t columns =
      0;  // The weights in a row, which each format tells from the shape its own way.
  CodecPtr codec;
  std::optional<Method> method;  // Of tb-quant's own outputs.
  uint32_t nm_n = 0;             // N:M sparsity, 0 when dense.
  uint32_t nm_m = 0;

  Extent header;  // What describes the tensor outside the index.
  PerPart<Extent> parts;
  Extent masks;
  std::optional<uint64_t> checksum;

  Dimensions dimensions() const { return {count, columns}; }
  uint64_t rows() const { return columns == 0 ? 0 : count / columns; }
  const Encoding& encoding() const { return codec->encoding(); }
  bool is_opaque() const { return !codec->is_float() && !codec->is_quantized(); }
  // Whether we can decode it or not.
  bool holds_codes() const {
    return codec->is_quantized() || encoding().kind == Encoding::Kind::Foreign;
  }
  // Without header and masks.
  uint64_t weight_bytes() const {
    return parts[kValues].size + parts[kScales].size + parts[kZeroPoints].size;
  }

  // Takes the codec, and the sizes of the parts that follow from it.
  void store_with(CodecPtr chosen);
};

// The product of the sizes.
uint64_t count_of(std::span<const uint64_t> shape);

[[noreturn]] void fail_tensor(const fs::path& file, std::string_view tensor,
                              std::string_view damage);

}  // namespace tbq
