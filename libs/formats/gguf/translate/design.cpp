// What all architectures have in common.
#include "formats/gguf/translate/design.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tbq::gguf {
namespace {

constexpr uint32_t kMostLayers = 512;
constexpr uint32_t kMostExperts = 512;

const Architecture& family_of(const checkpoint::Folder& source) {
  const std::string type = source.model_type();
  if (const Architecture* found = gguf_architecture_of(type)) return *found;
  fail(source.path,
       fmt::format("the model type {} cannot be made a GGUF directly", in_quotes(type)),
       "convert it with llama.cpp's convert_hf_to_gguf.py, and quantize that file; docs/gguf.md "
       "lists the supported types",
       Cause::Unsupported);
}

void require_generator(const checkpoint::Folder& source) {
  const std::string name = source.model_class();
  const bool generates = name.empty() || checkpoint::names_a_generator(name);
  if (generates && !source.has_sentence_modules) return;
  fail(source.path,
       (generates ? "a sentence-transformers model" : in_quotes(name)) +
           " does not generate text, and its head or pooling would be lost",
       "convert it with llama.cpp's convert_hf_to_gguf.py, and quantize that file",
       Cause::Unsupported);
}

// Without a pattern of its own, llama.cpp attends to all positions.
void require_no_window(const Design& design) {
  const Config& config = design.config;
  if (config["use_sliding_window"] == false) return;
  const Json& types = config["layer_types"];
  const bool has_windows = types.is_array()
                               ? std::ranges::contains(types, Json("sliding_attention"))
                               : config.count("max_window_layers", 0) < design.layers.size();
  const uint32_t context = config.count("max_position_embeddings");
  config.require(!has_windows || config.count("sliding_window", context) >= context,
                 "sliding_window", "has no window for this architecture",
                 "lower \"max_position_embeddings\" to the window, and use no longer context");
}

void describe_experts(Design& design) {
  const Config& config = design.config;
  design.experts = config.count("num_local_experts");
  config.require(design.experts <= kMostExperts, "num_local_experts", "takes at most 512 experts");
  const char* const used = design.is("gemma4") ? "top_k_experts" : "num_experts_per_tok";
  if (config.count(used) > design.experts) config.fail_value(used, "at most the number of experts");
  design.set("expert_count", design.experts);
  design.set("expert_used_count", config.count(used));
  design.expert_size = config.count("intermediate_size");
  if (!design.is("qwen3moe") && !design.is("gemma4")) return;
  design.expert_size = config.count("moe_intermediate_size");
  design.set("expert_feed_forward_length", design.expert_size);
}

void set_per_layer(Design& design, std::string_view name, uint64_t Design::Layer::* size) {
  std::vector<int32_t> sizes;
  sizes.reserve(design.layers.size());
  for (const Design::Layer& layer : design.layers) {
    sizes.push_back(static_cast<int32_t>(layer.*size));
  }
  if (std::ranges::min(sizes) == std::ranges::max(sizes)) {
    return design.set(name, design.layers.front().*size);
  }
  design.keys.add_array(design.key(name), ValueType::I32, sizes);
}

}  // namespace

Design::Design(const checkpoint::Folder& source)
    : family(family_of(source)),
      is_wrapped(source.model_type() != family.model_type),
      config(Config::of(source, family,
                        {"GGUF cannot express", "llama.cpp",
                         "quantize it to a checkpoint, or run it in transformers"})),
      vocabulary(config.count("vocab_size")),
      width(config.count("hidden_size")),
      heads(config.count("num_attention_heads")) {
  require_generator(source);
  config.require(config.count("num_hidden_layers") <= kMostLayers, "num_hidden_layers",
                 "takes at most 512 layers");
  layers.assign(config.count("num_hidden_layers"),
                {config.count("head_dim", width / heads),
                 config.count("num_key_value_heads", heads), config.count("intermediate_size")});

  keys.add_text("general.architecture", family.gguf.architecture);
  keys.add_text("general.type", "model");
  set("block_count", layers.size());
  set("context_length", config.count("max_position_embeddings"));
  set("embedding_length", width);
  set("vocab_size", vocabulary);
  set("attention.head_count", heads);
  set_real("attention.layer_norm_rms_epsilon", config.real("rms_norm_eps"));

  const bool is_gemma = family.gguf.architecture.starts_with("gemma");
  if (!is_gemma) require_no_window(*this);
  config.require_usual_activation(is_gemma);
  config.require(config["is_causal"] != false, "is_causal", "attends only backwards");
  const bool takes_biases = family.model_type == "llama" || is("granite") || is("granitemoe");
  has_attention_biases = takes_biases && config.flag("attention_bias");
  has_mlp_biases = takes_biases && !is("granitemoe") && config.flag("mlp_bias");
  config.require(takes_biases || is("qwen2") || !config.flag("attention_bias"), "attention_bias",
                 "has no such biases for this architecture");

  const bool may_have_experts =
      std::ranges::contains(family.layer_modules, Role::Expert, &Module::role);
  if (is("gemma4") ? config.flag("enable_moe_block") : may_have_experts) describe_experts(*this);
  describe_particulars(*this);

  for (const Layer& layer : layers) {
    if (heads % layer.key_heads != 0) {
      config.fail_value("num_key_value_heads", "a divisor of the number of heads");
    }
    if (layer.head_size % 2 != 0 || layer.head_size == 0 || layer.head_size > UINT16_MAX) {
      config.fail_value("head_dim", "even, and below 65,536");
    }
  }
  set_per_layer(*this, "feed_forward_length", &Layer::inner_size);
  set_per_layer(*this, "attention.head_count_kv", &Layer::key_heads);
  set("attention.key_length", layers.back().head_size);
  set("attention.value_length", layers.back().head_size);
  describe_rope(*this, layers.back().head_size);
}

}  // namespace tbq::gguf
