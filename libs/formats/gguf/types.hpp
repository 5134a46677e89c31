// The types that a GGUF's tensors can have.
#pragma once

#include "codecs/codec.hpp"

namespace tbq::gguf {

struct TensorType {
  uint32_t id;
  uint64_t block_weights;
  uint64_t block_bytes;
  CodecPtr codec;
  // What takes its place where its blocks do not divide a row.
  std::string_view fallback = "fp16";
};

std::span<const TensorType> tensor_types();
// Null if there is none. The floats also go by llama.cpp's names, f16 and f32.
const TensorType* type_named(std::string_view name);

}  // namespace tbq::gguf
