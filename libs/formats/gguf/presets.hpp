// The mixes of types that people know from llama-quantize.
#pragma once

#include "formats/gguf/metadata.hpp"
#include "plan/plan.hpp"

namespace tbq::gguf {

// What a preset looks at to choose a type for one tensor.
struct Situation {
  uint64_t index = 0;  // Of `count` tensors of its kind, or layers.
  uint64_t count = 0;
  bool has_importance = false;
  bool has_grouped_heads = false;  // Four or more for each key head.
  bool is_falcon = false;
};

struct Preset {
  // Each gives a type, or null for the base type.
  using Choice = const char* (*)(const Situation&);

  const char* name;
  uint32_t id;  // For general.file_type.
  const char* base;
  Choice values = nullptr;
  Choice down = nullptr;
  Choice attention_output = nullptr;
};

// Those of presets, and of the types that rules may give.
std::vector<std::string> dtype_names();
// For one of those. A K-quant's name alone stands for its medium preset.
const Preset& preset_named(std::string_view name);

// The recipe's, or else the one whose base type most weights have.
const Preset& preset_of(const Plan& plan);

// The name of the type that the preset gives each tensor, before rows are considered.
// `is_convertible` tells which take part.
std::vector<std::string_view> mix(const Preset& preset, const Metadata& model, const Plan& plan,
                                  bool (*is_convertible)(const Tensor&));

// N of "blk.N.".
std::optional<uint64_t> layer_of(std::string_view tensor_name);

}  // namespace tbq::gguf
