#include "model/tensor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tbq {

void Tensor::store_with(CodecPtr chosen) {
  codec = std::move(chosen);
  if (is_opaque()) return;
  const PerPart<uint64_t> sizes = codec->bytes(dimensions(), count);
  for (size_t part = 0; part < kParts; ++part) parts[part].size = sizes[part];
}

uint64_t count_of(std::span<const uint64_t> shape) {
  return std::ranges::fold_left(shape, uint64_t{1}, multiply_sizes);
}

void fail_tensor(const fs::path& file, std::string_view tensor, std::string_view damage) {
  fail_damaged(file, fmt::format("tensor {}: {}", in_quotes(tensor), damage));
}

}  // namespace tbq
