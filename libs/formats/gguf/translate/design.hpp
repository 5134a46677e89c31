// The model that a config describes, as llama.cpp needs to be told of it.
#pragma once

#include "formats/checkpoint/config.hpp"
#include "formats/gguf/metadata.hpp"

namespace tbq::gguf {

using checkpoint::Config;

struct Design {
  struct Layer {
    uint64_t head_size = 0;
    uint64_t key_heads = 0;
    uint64_t inner_size = 0;
    bool is_recurrent = false;
    bool has_keys = true;    // If not, it uses an earlier layer's keys and values.
    bool has_values = true;  // If not, its keys serve.
  };

  struct Recurrence {
    uint64_t head_size = 0;
    uint64_t key_heads = 0;
    uint64_t value_heads = 0;
    uint64_t taps = 0;
  };

  // Throws for a model type without a GGUF form, and for a setting that GGUF cannot express.
  explicit Design(const checkpoint::Folder& source);

  const Architecture& family;
  const bool is_wrapped;  // In a model that has other parts too.
  Config config;

  uint32_t vocabulary;
  uint32_t width;
  uint32_t heads;
  std::vector<Layer> layers;
  uint32_t experts = 0;
  uint32_t expert_size = 0;
  uint32_t layer_input_size = 0;  // Gemma 4 embeds each token for each layer too.
  Recurrence recurrence;
  bool has_attention_biases = false;
  bool has_mlp_biases = false;
  bool may_have_own_head = true;

  Metadata keys;
  Notes notes;
  std::map<std::string, std::vector<float>> constants;  // Tensors that come from the config.

  bool is(std::string_view architecture) const { return family.gguf.architecture == architecture; }
  std::string key(std::string_view name) const {
    return std::string(family.gguf.architecture).append(".").append(name);
  }
  void set(std::string_view name, uint64_t value) {
    keys.add(key(name), static_cast<uint32_t>(value));
  }
  void set_real(std::string_view name, double value) {
    keys.add(key(name), static_cast<float>(value));
  }
};

// The rotary position embedding of layers with heads of this size.
void describe_rope(Design& design, uint64_t head_size);
// What one architecture has beyond the rest. It may change the layers.
void describe_particulars(Design& design);

}  // namespace tbq::gguf
