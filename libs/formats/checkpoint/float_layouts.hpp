// The floating-point types of compressed-tensors, as a table.
#pragma once

#include "codecs/codec.hpp"

namespace tbq::checkpoint {

inline constexpr const char* kFp8Array = "F8_E4M3";

struct FloatLayout {
  std::string_view name;  // Its codec's.
  CodecPtr (*codec)(FloatType model_type, uint64_t columns);
  Method default_method;

  // In the words of config.json.
  std::string_view format;
  std::string_view strategy;
  std::string_view input_strategy;  // Empty if activations are not rounded.

  // Both are empty where scales have the model's type.
  std::string_view scale_in_torch;
  std::string_view scale_in_safetensors;

  // Why transformers would misread experts of this type, and what to do; or empty.
  std::string_view expert_fault;
  std::string_view expert_remedy;

  bool has_blocks() const { return strategy == "block"; }
  bool has_global_scale() const { return strategy == "tensor_group"; }
};

std::span<const FloatLayout> float_layouts();
// Null for any other codec's name, such as an integer's.
const FloatLayout* float_layout(std::string_view name);

}  // namespace tbq::checkpoint
