#include "formats/gguf/translate/slots.hpp"

#include <fmt/format.h>

namespace tbq::gguf {
namespace {

using Shape = std::vector<uint64_t>;

// It offers every tensor of every architecture, and keeps those that the family's table names.
class Slots {
 public:
  explicit Slots(const Design& design) : design_(design), width_(design.width) {}

  std::map<std::string, Slot> run() {
    offer("token_embd", {design_.vocabulary, width_});
    offer("output_norm", {width_});
    if (design_.may_have_own_head) offer("output", {design_.vocabulary, width_});
    const uint64_t input = design_.layer_input_size;
    if (input > 0) {
      offer("per_layer_token_embd", {design_.vocabulary, input * design_.layers.size()});
      offer("per_layer_model_proj", {input * design_.layers.size(), width_});
      offer("per_layer_proj_norm", {input});
    }
    for (size_t number = 0; number < design_.layers.size(); ++number) {
      layer_ = number;
      const Design::Layer& layer = design_.layers[number];
      for (const char* norm : {"attn_norm", "ffn_norm", "post_attention_norm", "post_ffw_norm"}) {
        offer(norm, {width_});
      }
      layer.is_recurrent ? recurrence() : attention(layer);
      offer_linear("ffn_gate", layer.inner_size, width_, design_.has_mlp_biases);
      offer_linear("ffn_up", layer.inner_size * (design_.is("phi3") ? 2 : 1), width_,
                   design_.has_mlp_biases);
      offer_linear("ffn_down", width_, layer.inner_size, design_.has_mlp_biases);
      if (design_.experts > 0) experts();
      offer("layer_output_scale", {1});
      if (input == 0) continue;
      offer("inp_gate", {input, width_});
      offer("proj", {width_, input});
      offer("post_norm", {width_});
    }
    return std::move(slots_);
  }

 private:
  void attention(const Design::Layer& layer) {
    const uint64_t queries = design_.heads * layer.head_size;
    const uint64_t keys = layer.key_heads * layer.head_size;
    const bool biased = design_.has_attention_biases || design_.is("qwen2");
    const uint64_t pairs = design_.family.gguf.pairs_rotary_rows ? layer.head_size / 2 : 1;
    // Qwen 3.5 has a gate beside each query.
    offer_linear("attn_q", queries * (design_.is("qwen35") ? 2 : 1), width_, biased, pairs);
    if (layer.has_keys) offer_linear("attn_k", keys, width_, biased, pairs);
    if (layer.has_values) offer_linear("attn_v", keys, width_, biased);
    if (design_.is("phi3")) offer("attn_qkv", {queries + 2 * keys, width_});
    offer_linear("attn_output", width_, queries, design_.has_attention_biases);
    offer("attn_q_norm", {layer.head_size});
    if (layer.has_keys) offer("attn_k_norm", {layer.head_size});
  }

  // transformers keeps a key head's value heads together. llama.cpp has one for each key head in
  // turn.
  void recurrence() {
    const Design::Recurrence& sizes = design_.recurrence;
    const uint64_t size = sizes.head_size;
    const uint64_t keys = 2 * sizes.key_heads * size;  // With the queries.
    const uint64_t values = sizes.value_heads * size;
    const auto by_head = [&](uint64_t card, uint64_t skip = 0) {
      return View::Shuffle{sizes.key_heads, sizes.value_heads / sizes.key_heads, card, skip};
    };
    offer("attn_qkv", {keys + values, width_}, by_head(size * width_, keys * width_));
    offer("ssm_conv1d", {keys + values, sizes.taps}, by_head(size * sizes.taps, keys * sizes.taps));
    offer("attn_gate", {values, width_}, by_head(size * width_));
    offer("ssm_alpha", {sizes.value_heads, width_}, by_head(width_));
    offer("ssm_beta", {sizes.value_heads, width_}, by_head(width_));
    offer("ssm_a", {sizes.value_heads}, by_head(1), "");
    offer("ssm_dt", {sizes.value_heads}, by_head(1), "bias");
    offer("ssm_norm", {size});
    offer("ssm_out", {width_, values}, by_head(size));
  }

  void experts() {
    const uint64_t count = design_.experts;
    const uint64_t size = design_.expert_size;
    offer("ffn_gate_inp", {count, width_});
    offer("ffn_down_exps", {count, width_, size});
    if (!design_.is("gemma4")) {
      offer("ffn_gate_exps", {count, size, width_});
      offer("ffn_up_exps", {count, size, width_});
      return;
    }
    offer("ffn_gate_up_exps", {count, 2 * size, width_});
    offer("ffn_gate_inp", {width_}, {}, "scale");
    offer("ffn_down_exps", {count}, {}, "scale");
    for (const char* norm : {"pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2"}) {
      offer(norm, {width_});
    }
  }

  void offer_linear(std::string_view stem, uint64_t rows, uint64_t columns, bool has_bias,
                    uint64_t pairs = 1) {
    offer(stem, {rows, columns}, {2, pairs, columns});
    if (has_bias) offer(stem, {rows}, {2, pairs, 1}, "bias");
  }

  void offer(std::string_view stem, const Shape& shape, View::Shuffle shuffle = {},
             std::string_view leaf = "weight") {
    const std::string whole = gguf_name({}, stem, leaf);
    const bool is_half = stem == "ffn_gate_exps" || stem == "ffn_up_exps";
    for (const Module& module :
         layer_ ? design_.family.layer_modules : design_.family.outer_modules) {
      const bool is_lone = module.gguf == whole;
      const bool is_stack = is_half && module.role == Role::StackedGateUp;
      if (!is_lone && !is_stack && (module.gguf != stem || leaf == "scale")) continue;
      const std::string within = layer_ ? fmt::format("layers.{}.", *layer_) : "";
      slots_[gguf_name(layer_, stem, leaf)] = {
          shape, shuffle, within + gguf_name({}, module.name, is_lone ? "" : leaf)};
      return;
    }
  }

  const Design& design_;
  const uint64_t width_;
  std::optional<uint64_t> layer_;
  std::map<std::string, Slot> slots_;
};

}  // namespace

std::map<std::string, Slot> slots_of(const Design& design) { return Slots(design).run(); }

std::string gguf_name(std::optional<uint64_t> layer, std::string_view stem, std::string_view leaf) {
  return fmt::format("{}{}{}{}", layer ? fmt::format("blk.{}.", *layer) : "", stem,
                     leaf.empty() ? "" : ".", leaf);
}

}  // namespace tbq::gguf
