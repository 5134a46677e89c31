// The table of architectures: one entry for each model type, built from shared lists of modules.
#include "model/architecture.hpp"

namespace tbq {
namespace {

using Modules = std::vector<Module>;
using enum Role;
using enum Need;

Modules operator+(Modules first, const Modules& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Modules attention(Need inputs = Weight) {
  return {{"self_attn.q_proj", Query, inputs, {"self_attn.qkv_proj"}},
          {"self_attn.k_proj", Key, inputs, {"self_attn.qkv_proj"}},
          {"self_attn.v_proj", Value, inputs, {"self_attn.qkv_proj"}},
          {"self_attn.o_proj", AttentionOutput}};
}

std::vector<Architecture> make_table() {
  const Modules gated_mlp = {{"mlp.gate_proj", Gate, Weight, {"mlp.gate_up_proj"}},
                             {"mlp.up_proj", Up, Weight, {"mlp.gate_up_proj"}},
                             {"mlp.down_proj", Down}};
  const Modules input_norm = {{"input_layernorm", Norm}};
  const Modules middle_norm = {{"post_attention_layernorm", Norm}};
  const Modules output_norm = {{"post_feedforward_layernorm", Norm}};
  const Modules head_norms = {{"self_attn.q_norm", Norm}, {"self_attn.k_norm", Norm}};
  const Modules llama = attention() + gated_mlp + input_norm + middle_norm;
  const Modules gemma2 = llama + Modules{{"pre_feedforward_layernorm", Norm}} + output_norm;
  const Modules phi3 = Modules{{"self_attn.qkv_proj", QueryKeyValue},
                               {"self_attn.o_proj", AttentionOutput},
                               {"mlp.gate_up_proj", GateUp},
                               {"mlp.down_proj", Down}} +
                       input_norm + middle_norm;
  const Modules ends = {{"embed_tokens", Embedding}, {"norm", Norm}, {"lm_head", Head}};
  const auto decoder = [&](std::string_view type, const Modules& layer, bool ties_head = false) {
    return Architecture{type, "", "layers", layer, ends, ties_head};
  };

  const std::vector<std::string_view> bert_fused = {"attention.self.qkv_proj",
                                                    "attention.output.qkv_proj"};
  const auto encoder = [&](std::string_view type) {
    return Architecture{
        .model_type = type,
        .stack = "encoder.",
        .layers = "layer",
        .layer_modules = {{"attention.self.query", Query, WeightAndBias, bert_fused},
                          {"attention.self.key", Key, WeightAndBias, bert_fused},
                          {"attention.self.value", Value, WeightAndBias, bert_fused},
                          {"attention.output.dense", AttentionOutput, WeightAndBias},
                          {"attention.output.LayerNorm", Norm, WeightAndBias},
                          {"intermediate.dense", Up, WeightAndBias},
                          {"output.dense", Down, WeightAndBias},
                          {"output.LayerNorm", Norm, WeightAndBias}},
        .outer_modules = {{"embeddings.word_embeddings", Embedding},
                          {"embeddings.token_type_embeddings", Other},
                          {"embeddings.position_embeddings", Other},
                          {"embeddings.LayerNorm", Norm, WeightAndBias}},
        .ties_head = true,
        .generates_text = false,
        .shares_key_heads = false};
  };

  return {
      encoder("bert"),
      decoder("cohere", attention() + gated_mlp + input_norm, true),
      decoder("gemma", llama, true),
      decoder("gemma2", gemma2, true),
      decoder("gemma3_text", gemma2 + head_norms, true),
      decoder("granite", llama),
      decoder("llama", llama),
      decoder("mistral", llama),
      decoder("olmo2", attention() + gated_mlp + head_norms + middle_norm + output_norm),
      {.model_type = "opt",
       .stack = "decoder.",
       .layers = "layers",
       .layer_modules = {{"self_attn.q_proj", Query, Weight, {"self_attn.qkv_proj"}},
                         {"self_attn.k_proj", Key, Weight, {"self_attn.qkv_proj"}},
                         {"self_attn.v_proj", Value, Weight, {"self_attn.qkv_proj"}},
                         {"self_attn.out_proj", AttentionOutput},
                         {"self_attn_layer_norm", Norm, Optional},
                         {"fc1", Up},
                         {"fc2", Down},
                         {"final_layer_norm", Norm, Optional}},
       .outer_modules = {{"decoder.embed_tokens", Embedding},
                         {"decoder.embed_positions", Other},
                         {"lm_head", Head}},
       .ties_head = true,
       .shares_key_heads = false,
       .inner_size_key = "ffn_dim"},
      decoder("phi3", phi3),
      decoder("qwen2", attention(WeightAndBias) + gated_mlp + input_norm + middle_norm),
      decoder("qwen3", llama + head_norms),
      encoder("roberta"),
      decoder("smollm3", llama, true),
      decoder("stablelm", attention() + gated_mlp + input_norm +
                              Modules{{"post_attention_layernorm", Norm, Optional}}),
      encoder("xlm-roberta"),
  };
}

}  // namespace

std::span<const Architecture> architectures() {
  static const std::vector<Architecture> kTable = make_table();
  return kTable;
}

}  // namespace tbq
