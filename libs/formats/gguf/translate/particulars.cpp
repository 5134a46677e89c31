// What single architectures have beyond the rest.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/gguf/translate/design.hpp"

namespace tbq::gguf {
namespace {

// Whether each layer attends to all positions. Without a list, every `period`th does.
std::vector<bool> full_layers(const Design& design, uint32_t period) {
  std::vector<bool> full(design.layers.size());
  for (size_t layer = 0; layer < full.size(); ++layer) full[layer] = (layer + 1) % period == 0;
  full = design.config.full_layers().value_or(full);
  if (design.is("gemma4")) full.back() = true;  // As transformers makes it.
  design.config.require(std::ranges::contains(full, true) && std::ranges::contains(full, false),
                        "layer_types", "needs layers of both kinds");
  return full;
}

// Where llama.cpp takes only a period.
uint32_t period_of(const Design& design, const std::vector<bool>& full) {
  const auto period = static_cast<uint32_t>(std::ranges::find(full, true) - full.begin() + 1);
  for (size_t layer = 0; layer < full.size(); ++layer) {
    design.config.require(full[layer] == ((layer + 1) % period == 0), "layer_types",
                          "needs the layers of full attention evenly spaced");
  }
  return period;
}

void any_gemma(Design& design) {
  const Config& config = design.config;
  const Json& both_ways = config["use_bidirectional_attention"];
  config.require(both_ways != true && both_ways != "all", "use_bidirectional_attention",
                 "attends only backwards");
  design.set("attention.sliding_window", config.count("sliding_window"));
  design.set_real("final_logit_softcapping", config.real("final_logit_softcapping", 0));
}

// llama.cpp knows the 27B models, whose queries are scaled differently, by their depth.
void older_gemma(Design& design, uint32_t period, size_t layers_of_27b) {
  any_gemma(design);
  const uint64_t scalar = design.layers.size() == layers_of_27b ? design.width / design.heads
                                                                : design.layers.front().head_size;
  design.config.require(design.config["query_pre_attn_scalar"] == scalar, "query_pre_attn_scalar",
                        fmt::format("takes it to be {}", scalar));
  design.set("attention.sliding_window_pattern", period_of(design, full_layers(design, period)));
}

void gemma2(Design& design) {
  const Config& config = design.config;
  older_gemma(design, 2, 46);
  for (const char* cap : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    config.require(config.has(cap), cap, "always caps them");
  }
  design.set_real("attn_logit_softcapping", config.real("attn_logit_softcapping"));
  design.may_have_own_head = false;
}

void gemma3(Design& design) {
  const Config& config = design.config;
  older_gemma(design, config.count("sliding_window_pattern", 6), 62);
  config.require(!config.has("attn_logit_softcapping"), "attn_logit_softcapping",
                 "never caps them");
  config.require(
      !design.is_wrapped || !config.has("final_logit_softcapping"), "final_logit_softcapping",
      "would apply it, which transformers does not in a model with images", "set it to null");
}

// Newer configs list each layer's own sizes, and older ones name those of all full layers.
void size_gemma4_layers(Design& design, const std::vector<bool>& full) {
  const Config& config = design.config;
  const bool keys_serve = config.flag("attention_k_eq_v");
  std::map<uint64_t, Json> own;
  for (const auto& [number, sizes] : config["per_layer_config"].items()) {
    own[parse_unsigned(number).value_or(UINT64_MAX)] = sizes;
  }
  for (size_t number = 0; number < full.size(); ++number) {
    if (full[number] && !config.has("per_layer_config")) {
      own[number] = {
          {"head_dim", config["global_head_dim"]},
          {"num_key_value_heads", keys_serve ? config["num_global_key_value_heads"] : Json()}};
    }
    const Config sizes = config.with(own[number]);
    config.require(own[number].size() ==
                       own[number].count("head_dim") + own[number].count("num_key_value_heads"),
                   "per_layer_config", "lets only the heads differ");
    Design::Layer& layer = design.layers[number];
    layer.head_size = sizes.count("head_dim", layer.head_size);
    layer.key_heads = sizes.count("num_key_value_heads", layer.key_heads);
    layer.has_values = !(full[number] && keys_serve);
  }
  for (size_t number = 0; number < full.size(); ++number) {
    config.require(design.layers[number].head_size ==
                       (full[number] ? design.layers.back().head_size : config.count("head_dim")),
                   "per_layer_config", "has one head size for each kind of layer");
  }
}

void gemma4(Design& design) {
  const Config& config = design.config;
  any_gemma(design);
  const std::vector<bool> full = full_layers(design, 6);
  std::vector<uint8_t> slides(full.size());
  std::ranges::transform(full, slides.begin(), std::logical_not());
  design.keys.add_array(design.key("attention.sliding_window_pattern"), ValueType::Bool, slides);
  size_gemma4_layers(design, full);
  for (const char* name :
       {"attention.key_length_swa", "attention.value_length_swa", "rope.dimension_count_swa"}) {
    design.set(name, config.count("head_dim"));
  }

  const size_t sharing = config.count("num_kv_shared_layers", 0);
  const size_t owning = full.size() - std::min(sharing, full.size());
  config.require(sharing == 0 || (owning >= 2 && full[owning - 1] && !full[owning - 2]),
                 "num_kv_shared_layers",
                 "needs a sliding and a full layer just before those that share");
  design.set("attention.shared_kv_layers", sharing);
  for (Design::Layer& layer : std::span(design.layers).subspan(owning)) {
    layer.has_keys = layer.has_values = false;
    if (config.flag("use_double_wide_mlp")) layer.inner_size *= 2;
  }
  design.layer_input_size = config.count("hidden_size_per_layer_input", 0);
  design.set("embedding_length_per_layer_input", design.layer_input_size);
}

void granite(Design& design) {
  design.set_real("attention.scale", design.config.real("attention_multiplier", 1));
  design.set_real("embedding_scale", design.config.real("embedding_multiplier", 1));
  design.set_real("residual_scale", design.config.real("residual_multiplier", 1));
  design.set_real("logit_scale", design.config.real("logits_scaling", 1));
}

// llama.cpp derives their head size from the width.
void even_heads(Design& design) {
  design.config.require(design.layers.front().head_size * design.heads == design.width, "head_dim",
                        "needs the heads to add up to the hidden size");
}

void qwen3_moe(Design& design) {
  const Config& config = design.config;
  config.require(config.flag("norm_topk_prob"), "norm_topk_prob",
                 "always normalizes the experts' weights");
  config.require(config["mlp_only_layers"].empty(), "mlp_only_layers",
                 "has experts in every layer");
  config.require(config.count("decoder_sparse_step", 1) == 1, "decoder_sparse_step",
                 "has experts in every layer");
}

void qwen3_5(Design& design) {
  const Config& config = design.config;
  const std::vector<bool> full = full_layers(design, config.count("full_attention_interval", 4));
  design.set("full_attention_interval", period_of(design, full));
  for (size_t layer = 0; layer < full.size(); ++layer) {
    design.layers[layer].is_recurrent = !full[layer];
  }
  const Design::Recurrence& sizes = design.recurrence = {
      config.count("linear_key_head_dim"), config.count("linear_num_key_heads"),
      config.count("linear_num_value_heads"), config.count("linear_conv_kernel_dim")};
  config.require(config.count("linear_value_head_dim") == sizes.head_size, "linear_value_head_dim",
                 "needs keys and values of one size");
  if (sizes.value_heads % sizes.key_heads != 0) {
    config.fail_value("linear_num_value_heads", "a multiple of the key heads");
  }
  design.set("ssm.conv_kernel", sizes.taps);
  design.set("ssm.state_size", sizes.head_size);
  design.set("ssm.group_count", sizes.key_heads);
  design.set("ssm.time_step_rank", sizes.value_heads);
  design.set("ssm.inner_size", sizes.value_heads * sizes.head_size);
  // How an image's three axes share the frequencies. Text has one position on all of them.
  design.keys.add_array<int32_t>(design.key("rope.dimension_sections"), ValueType::I32,
                                 {11, 11, 10, 0});
}

}  // namespace

void describe_particulars(Design& design) {
  static const std::map<std::string_view, void (*)(Design&)> kSteps = {
      {"gemma2", gemma2},    {"gemma3", gemma3},      {"gemma4", gemma4},
      {"granite", granite},  {"granitemoe", granite}, {"phi3", even_heads},
      {"qwen2", even_heads}, {"qwen3moe", qwen3_moe}, {"qwen35", qwen3_5}};
  if (const auto found = kSteps.find(design.family.gguf.architecture); found != kSteps.end()) {
    found->second(design);
  }
}

}  // namespace tbq::gguf
