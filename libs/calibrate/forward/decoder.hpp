// A checkpoint as a model that can be run: its settings, and where each of its weights is.
#pragma once

#include "kernels/neural.hpp"
#include "model/model.hpp"

namespace tbq {

// Indexes are into the source's tensors.
struct Decoder {
  // Some rows of a tensor.
  struct Projection {
    size_t tensor = 0;
    size_t first_row = 0;
    size_t rows = 0;
    size_t columns = 0;
    std::optional<size_t> bias;
  };

  // Attention or the MLP: a norm, some projections, a mixing step, and a way back to the residual.
  struct Half {
    size_t norm = 0;
    std::vector<Projection> inputs;  // q, k and v; or gate and up.
    Projection output;
    std::optional<size_t> output_norm;
  };

  struct Rope {
    std::vector<float> frequencies;
    float gain = 1;
  };

  struct Layer {
    Half attention;
    Half mlp;
    std::optional<size_t> query_norm;
    std::optional<size_t> key_norm;
    size_t window = SIZE_MAX;  // How many positions a token sees, with its own.
    size_t rope = 0;
  };

  // Throws for a model that cannot be run, with `way_out` as the remedy.
  Decoder(const Model& source, std::string_view way_out);
  // By its type alone.
  static bool may_run(const Model& source);

  size_t vocabulary = 0;
  size_t width = 0;
  size_t inner_size = 0;
  size_t heads = 0;
  size_t key_heads = 0;
  size_t head_size = 0;
  size_t longest_sequence = 0;
  std::optional<uint32_t> start_token;

  Activation activation = Activation::Silu;
  float epsilon = 0;
  float added_to_gains = 0;
  float embedding_scale = 1;
  float attention_scale = 1;
  float residual_scale = 1;
  float logit_scale = 1;
  float attention_cap = 0;
  float logit_cap = 0;
  std::vector<Rope> ropes;

  size_t embedding = 0;
  std::vector<Layer> layers;
  size_t final_norm = 0;
  Projection head;

  size_t query_size() const { return heads * head_size; }
  size_t key_size() const { return key_heads * head_size; }
  // Of a projection's input.
  size_t widest_input() const { return std::max({width, inner_size, query_size()}); }
  uint64_t weights_in_layer() const {
    return width * (2 * query_size() + 2 * key_size() + 3 * inner_size);
  }
};

}  // namespace tbq
