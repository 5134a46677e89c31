// The table of architectures: one entry for each model type, built from shared lists of modules.
#include <algorithm>

#include "model/listed_family.hpp"

namespace tbq {
namespace {

using Modules = std::vector<Module>;
using enum Role;
using enum Need;

Modules operator+(Modules first, const Modules& second) {
  first.append_range(second);
  return first;
}

Modules attention(Need inputs = Weight) {
  return {{"self_attn.q_proj", Query, "attn_q", inputs, {"self_attn.qkv_proj"}},
          {"self_attn.k_proj", Key, "attn_k", inputs, {"self_attn.qkv_proj"}},
          {"self_attn.v_proj", Value, "attn_v", inputs, {"self_attn.qkv_proj"}},
          {"self_attn.o_proj", AttentionOutput, "attn_output"}};
}

Architecture decoder(std::string_view type, const Modules& layer, bool ties_head = false,
                     const GgufForm& gguf = {}) {
  const Modules ends = {{"embed_tokens", Embedding, "token_embd"},
                        {"norm", Norm, "output_norm"},
                        {"lm_head", Head, "output"}};
  return {type, "", "layers", layer, ends, ties_head, gguf};
}

Architecture gguf_only(Architecture family, const Modules& more_ends = {}) {
  family.loads_packed = false;
  family.outer_modules = family.outer_modules + more_ends;
  return family;
}

Architecture encoder(std::string_view type) {
  const std::vector<std::string> fused = {"attention.self.qkv_proj", kBertsFusedLayer};
  return {.model_type = type,
          .stack = "encoder.",
          .layers = "layer",
          .layer_modules = {{"attention.self.query", Query, "", WeightAndBias, fused},
                            {"attention.self.key", Key, "", WeightAndBias, fused},
                            {"attention.self.value", Value, "", WeightAndBias, fused},
                            {"attention.output.dense", AttentionOutput, "", WeightAndBias},
                            {"attention.output.LayerNorm", Norm, "", WeightAndBias},
                            {"intermediate.dense", Up, "", WeightAndBias},
                            {"output.dense", Down, "", WeightAndBias},
                            {"output.LayerNorm", Norm, "", WeightAndBias}},
          .outer_modules = {{"embeddings.word_embeddings", Embedding},
                            {"embeddings.token_type_embeddings", Other},
                            {"embeddings.position_embeddings", Other},
                            {"embeddings.LayerNorm", Norm, "", WeightAndBias}},
          .ties_head = true,
          .generates_text = false,
          .shares_key_heads = false};
}

// The models that also take images, each with its text model's layout.
void add_wrappers(std::vector<Architecture>& table) {
  struct Wrapper {
    const char* model_type;
    const char* text_type;
    bool ties_head;
    const char* laid_out_as = text_type;
  };
  // A type's first entry is its default.
  constexpr Wrapper kWrappers[] = {{"gemma3", "gemma3_text", true},
                                   {"gemma4", "gemma4_text", true},
                                   {"llava", "llama", false},
                                   {"llava", "mistral", false},
                                   {"llava", "qwen2", false},
                                   {"mistral3", "mistral", true},
                                   {"mistral3", "ministral3", true},
                                   {"qwen2_5_vl", "qwen2_5_vl_text", false, "qwen2"},
                                   {"qwen2_vl", "qwen2_vl_text", false, "qwen2"},
                                   {"qwen3_5", "qwen3_5_text", false},
                                   {"qwen3_5_moe", "qwen3_5_moe_text", false},
                                   {"qwen3_vl", "qwen3_vl_text", false, "qwen3"}};
  for (const Wrapper& wrapper : kWrappers) {
    Architecture family = *std::ranges::find_if(table, [&](const Architecture& text) {
      return text.model_type == wrapper.laid_out_as && text.loads_packed;
    });
    family.model_type = wrapper.model_type;
    family.text_type = wrapper.text_type;
    family.gguf = {};
    family.can_be_run = false;
    family.ties_head = wrapper.ties_head;
    table.push_back(std::move(family));
  }
}

std::vector<Architecture> make_table() {
  const Modules gated_mlp = {{"mlp.gate_proj", Gate, "ffn_gate", Weight, {"mlp.gate_up_proj"}},
                             {"mlp.up_proj", Up, "ffn_up", Weight, {"mlp.gate_up_proj"}},
                             {"mlp.down_proj", Down, "ffn_down"}};
  const Modules input_norm = {{"input_layernorm", Norm, "attn_norm"}};
  const Modules norms = input_norm + Modules{{"post_attention_layernorm", Norm, "ffn_norm"}};
  const Modules attention_norm = {{"post_attention_layernorm", Norm, "post_attention_norm"}};
  const Modules output_norm = {{"post_feedforward_layernorm", Norm, "post_ffw_norm"}};
  const Modules head_norms = {{"self_attn.q_norm", Norm, "attn_q_norm"},
                              {"self_attn.k_norm", Norm, "attn_k_norm"}};
  const Modules llama = attention() + gated_mlp + norms;
  const Modules gemma2 = attention() + gated_mlp + input_norm + attention_norm +
                         Modules{{"pre_feedforward_layernorm", Norm, "ffn_norm"}} + output_norm;
  const Modules phi3 = Modules{{"self_attn.qkv_proj", QueryKeyValue, "attn_qkv"},
                               {"self_attn.o_proj", AttentionOutput, "attn_output"},
                               {"mlp.gate_up_proj", GateUp, "ffn_up"},
                               {"mlp.down_proj", Down, "ffn_down"}} +
                       norms;

  // transformers saves experts under their first names, or stacked as it holds them.
  const Modules stacked_experts = {{"mlp.gate", Other, "ffn_gate_inp"},
                                   {"mlp.experts.gate_up_proj", StackedGateUp},
                                   {"mlp.experts.down_proj", Expert, "ffn_down_exps.weight"}};
  const Modules mixtral_experts = {{"block_sparse_moe.gate", Other, "ffn_gate_inp"},
                                   {"block_sparse_moe.experts.#.w1", Expert, "ffn_gate_exps"},
                                   {"block_sparse_moe.experts.#.w3", Expert, "ffn_up_exps"},
                                   {"block_sparse_moe.experts.#.w2", Expert, "ffn_down_exps"}};
  const Modules qwen_experts = {{"mlp.experts.#.gate_proj", Expert, "ffn_gate_exps"},
                                {"mlp.experts.#.up_proj", Expert, "ffn_up_exps"},
                                {"mlp.experts.#.down_proj", Expert, "ffn_down_exps"}};
  const Modules granite_experts = {
      {"block_sparse_moe.router.layer", Other, "ffn_gate_inp"},
      {"block_sparse_moe.input_linear", StackedGateUp},
      {"block_sparse_moe.output_linear", Expert, "ffn_down_exps"},
      {"block_sparse_moe.router", Other, "ffn_gate_inp"},
      {"block_sparse_moe.experts.gate_up_proj", StackedGateUp},
      {"block_sparse_moe.experts.down_proj", Expert, "ffn_down_exps.weight"}};

  const Modules linear_attention = {{"linear_attn.in_proj_qkv", Other, "attn_qkv"},
                                    {"linear_attn.in_proj_z", Other, "attn_gate"},
                                    {"linear_attn.in_proj_a", Other, "ssm_alpha"},
                                    {"linear_attn.in_proj_b", Other, "ssm_beta"},
                                    {"linear_attn.conv1d", Other, "ssm_conv1d"},
                                    {"linear_attn.A_log", LogDecay, "ssm_a"},
                                    {"linear_attn.dt_bias", Other, "ssm_dt.bias"},
                                    // Not a Norm, whose gains would have 1 added.
                                    {"linear_attn.norm", Other, "ssm_norm"},
                                    {"linear_attn.out_proj", Other, "ssm_out"}};
  const Modules gemma4 = {{"layer_scalar", Other, "layer_output_scale.weight"},
                          {"per_layer_input_gate", Other, "inp_gate"},
                          {"per_layer_projection", Other, "proj"},
                          {"post_per_layer_input_norm", Norm, "post_norm"},
                          {"router.proj", Other, "ffn_gate_inp"},
                          {"router.scale", Other, "ffn_gate_inp.scale"},
                          {"router.per_expert_scale", Other, "ffn_down_exps.scale"},
                          {"experts.gate_up_proj", Expert, "ffn_gate_up_exps.weight"},
                          {"experts.down_proj", Expert, "ffn_down_exps.weight"},
                          {"pre_feedforward_layernorm_2", Norm, "pre_ffw_norm_2"},
                          {"post_feedforward_layernorm_1", Norm, "post_ffw_norm_1"},
                          {"post_feedforward_layernorm_2", Norm, "post_ffw_norm_2"}};
  const Modules gemma4_ends = {{"embed_tokens_per_layer", Other, "per_layer_token_embd"},
                               {"per_layer_model_projection", Other, "per_layer_model_proj"},
                               {"per_layer_projection_norm", Norm, "per_layer_proj_norm"}};

  std::vector<Architecture> table = {
      encoder("bert"),
      decoder("cohere", attention() + gated_mlp + input_norm, true),
      decoder("gemma", llama, true),
      decoder("gemma2", gemma2, true,
              {.architecture = "gemma2",
               .defaults = R"({"vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216,
                   "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
                   "head_dim": 256, "max_position_embeddings": 8192, "sliding_window": 4096,
                   "query_pre_attn_scalar": 256, "attn_logit_softcapping": 50,
                   "final_logit_softcapping": 30})",
               .norms_add_one = true}),
      decoder("gemma3_text", gemma2 + head_norms, true,
              {.architecture = "gemma3",
               .defaults = R"({"vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216,
                   "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
                   "head_dim": 256, "max_position_embeddings": 131072, "sliding_window": 4096,
                   "query_pre_attn_scalar": 256, "rope_theta": 1e6})",
               .norms_add_one = true,
               .wrapper_type = "gemma3"}),
      gguf_only(
          decoder(
              "gemma4_text", gemma2 + head_norms + gemma4, true,
              {.architecture = "gemma4",
               .defaults = R"({"vocab_size": 262144, "hidden_size": 2304, "intermediate_size": 9216,
                   "num_hidden_layers": 30, "num_attention_heads": 8, "num_key_value_heads": 4,
                   "head_dim": 256, "global_head_dim": 512, "max_position_embeddings": 131072,
                   "sliding_window": 512, "hidden_size_per_layer_input": 256,
                   "rope_parameters": {"full_attention": {"rope_type": "proportional",
                       "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})",
               .wrapper_type = "gemma4"}),
          gemma4_ends),
      decoder("granite", llama, false, {.architecture = "granite", .pairs_rotary_rows = true}),
      gguf_only(decoder("granitemoe", attention() + norms + granite_experts, false,
                        {.architecture = "granitemoe",
                         .defaults = R"({"num_local_experts": 8, "num_experts_per_tok": 2})",
                         .pairs_rotary_rows = true})),
      decoder("llama", llama, false, {.architecture = "llama", .pairs_rotary_rows = true}),
      decoder("mistral", llama, false,
              {.architecture = "llama",
               .defaults = R"({"intermediate_size": 14336, "num_key_value_heads": 8,
                   "max_position_embeddings": 131072, "sliding_window": 4096})",
               .pairs_rotary_rows = true}),
      gguf_only(decoder("mixtral", attention() + norms + mixtral_experts + stacked_experts, false,
                        {.architecture = "llama",
                         .defaults = R"({"intermediate_size": 14336, "num_key_value_heads": 8,
                   "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "rope_theta": 1e6,
                   "num_local_experts": 8, "num_experts_per_tok": 2, "sliding_window": null})",
                         .pairs_rotary_rows = true})),
      decoder("olmo2", attention() + gated_mlp + head_norms + attention_norm + output_norm),
      {.model_type = "opt",
       .stack = "decoder.",
       .layers = "layers",
       .layer_modules = {{"self_attn.q_proj", Query, "", Weight, {"self_attn.qkv_proj"}},
                         {"self_attn.k_proj", Key, "", Weight, {"self_attn.qkv_proj"}},
                         {"self_attn.v_proj", Value, "", Weight, {"self_attn.qkv_proj"}},
                         {"self_attn.out_proj", AttentionOutput},
                         {"self_attn_layer_norm", Norm, "", Optional},
                         {"fc1", Up},
                         {"fc2", Down},
                         {"final_layer_norm", Norm, "", Optional}},
       .outer_modules = {{"decoder.embed_tokens", Embedding},
                         {"decoder.embed_positions", Other},
                         {"lm_head", Head}},
       .ties_head = true,
       .shares_key_heads = false,
       .inner_size_key = "ffn_dim"},
      decoder("phi3", phi3, false,
              {"phi3", R"({"vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192,
                   "max_position_embeddings": 4096, "original_max_position_embeddings": 4096,
                   "rms_norm_eps": 1e-5, "sliding_window": null})"}),
      decoder(
          "qwen2", attention(WeightAndBias) + gated_mlp + norms, false,
          {"qwen2", R"({"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32,
                   "max_position_embeddings": 32768, "use_sliding_window": false,
                   "sliding_window": 4096, "max_window_layers": 28})"}),
      decoder(
          "qwen3", llama + head_norms, false,
          {"qwen3", R"({"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32,
                   "head_dim": 128, "max_position_embeddings": 32768, "use_sliding_window": false,
                   "sliding_window": 4096, "max_window_layers": 28})"}),
      gguf_only(decoder(
          "qwen3_5_text",
          attention() + gated_mlp + input_norm + attention_norm + head_norms + linear_attention,
          false,
          {.architecture = "qwen35",
           .defaults = R"({"vocab_size": 248320, "intermediate_size": 12288,
                   "num_attention_heads": 16, "num_key_value_heads": 4, "head_dim": 256,
                   "max_position_embeddings": 32768, "partial_rotary_factor": 0.25,
                   "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128,
                   "linear_value_head_dim": 128, "linear_num_key_heads": 16,
                   "linear_num_value_heads": 32})",
           .norms_add_one = true,
           .wrapper_type = "qwen3_5"})),
      gguf_only(decoder(
          "qwen3_moe", attention() + norms + head_norms + qwen_experts + stacked_experts, false,
          {"qwen3moe", R"({"vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144,
                   "num_hidden_layers": 24, "num_key_value_heads": 4,
                   "max_position_embeddings": 32768, "use_sliding_window": false,
                   "sliding_window": 4096, "moe_intermediate_size": 768,
                   "num_local_experts": 128, "num_experts_per_tok": 8})"})),
      encoder("roberta"),
      decoder("smollm3", llama, true),
      decoder("stablelm", attention() + gated_mlp + input_norm +
                              Modules{{"post_attention_layernorm", Norm, "", Optional}}),
      encoder("xlm-roberta"),
  };
  for (const char* type :
       {"gemma2", "gemma3_text", "granite", "llama", "mistral", "phi3", "qwen2", "qwen3"}) {
    std::ranges::find(table, type, &Architecture::model_type)->can_be_run = true;
  }
  for (const ListedFamily& listed : listed_families()) {
    std::ranges::move(listed.expanded(), std::back_inserter(table));
  }
  add_wrappers(table);
  return table;
}

}  // namespace

std::span<const Architecture> architectures() {
  static const std::vector<Architecture> kTable = make_table();
  return kTable;
}

}  // namespace tbq
