#pragma once

#include "formats/checkpoint/checkpoint.hpp"
#include "formats/checkpoint/float_layouts.hpp"

namespace tbq::checkpoint {

// What loaders are told of a layer's weights.
struct Scheme {
  unsigned bits = 0;  // 0 for a layer that is not quantized.
  bool asymmetric = false;
  uint64_t group_size = 0;  // 0 for one group per row.
  std::string_view type;    // Its codec's name.

  const FloatLayout* layout() const { return float_layout(type); }
  bool is_float() const { return layout() != nullptr; }
  bool has_blocks() const { return is_float() && layout()->has_blocks(); }

  // NOLINTNEXTLINE(modernize-use-nullptr): the compiler's own comparison with 0.
  auto operator<=>(const Scheme&) const = default;
};

// One for each of the plan's tensors.
std::vector<Scheme> schemes_of(const Plan& plan);

// vLLM rounds the activations of block-wise FP8 in groups, which must divide every such row.
bool has_ragged_blocks(const Plan& plan);

// The layers that servers fuse into one, as indexes into the plan's tensors, first part first.
std::vector<std::vector<size_t>> fused_layers(const Architecture& family, const Plan& plan);

// sentence-transformers calls a model past the hook that unpacks its weights at first use. So
// whatever it may be given, which is all but a text generator, must be unpacked while loading.
bool unpacks_while_loading(const Folder& model);

// The part of config.json that tells a loader which modules are stored how.
Json quantization_config(const Folder& source, const Plan& plan);

}  // namespace tbq::checkpoint
