#include "calibrate/forward/decoder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "calibrate/forward/rope.hpp"
#include "model/token_text.hpp"

namespace tbq {
namespace {

using checkpoint::Config;
using checkpoint::Folder;

const Architecture* runnable_family(const Model& source) {
  const auto* const folder = dynamic_cast<const Folder*>(&source);
  if (folder == nullptr) return nullptr;
  const Architecture* family = folder->known_architecture();
  return family != nullptr && family->can_be_run ? family : nullptr;
}

const Architecture& family_of(const Model& source, std::string_view way_out) {
  if (const Architecture* family = runnable_family(source)) return *family;
  std::vector<std::string_view> names;
  for (const Architecture& known : architectures()) {
    if (known.can_be_run) names.push_back(known.model_type);
  }
  fail(source.path,
       fmt::format("tb-quant cannot run this model: it runs only checkpoints of the types {}",
                   fmt::join(names, ", ")),
       way_out, Cause::Unsupported);
}

// Finds tensors by their names in the table's GGUF column, which say what each one does.
class Finder {
 public:
  Finder(const Model& source, const Architecture& family, std::string_view way_out)
      : source_(source), family_(family), way_out_(way_out) {
    for (size_t index = 0; index < source.tensors.size(); ++index) {
      const Place place = family.locate(source.tensors[index].name);
      if (place.module != nullptr) found_[{place.layer, place.module->gguf, place.leaf}] = index;
    }
  }

  std::optional<uint64_t> layer;

  bool has(std::string_view name) const { return found_.contains({layer, name, "weight"}); }

  size_t tensor(std::string_view name, const std::vector<uint64_t>& shape,
                std::string_view leaf = "weight") const {
    const auto found = found_.find({layer, name, leaf});
    if (found == found_.end()) {
      const auto& modules = layer ? family_.layer_modules : family_.outer_modules;
      fail(source_.path,
           fmt::format("it cannot be run without the tensor '{}{}.{}'",
                       layer ? fmt::format("layers.{}.", *layer) : "",
                       std::ranges::find(modules, name, &Module::gguf)->name, leaf),
           way_out_);
    }
    const Tensor& tensor = source_.tensors[found->second];
    if (tensor.shape == shape && tensor.codec->is_float()) return found->second;
    fail(source_.path,
         fmt::format("tensor {} is not {} floating-point numbers, as config.json makes it",
                     in_quotes(tensor.name), fmt::join(shape, " by ")),
         "give the floating-point model, with the config.json that was saved with it");
  }

  std::optional<size_t> norm_if_listed(std::string_view name, uint64_t size) const {
    return is_listed(name) ? std::optional(tensor(name, {size})) : std::nullopt;
  }

  Decoder::Projection projection(std::string_view name, size_t rows, size_t columns,
                                 bool has_bias) const {
    return {tensor(name, {rows, columns}), 0, rows, columns,
            has_bias ? std::optional(tensor(name, {rows}, "bias")) : std::nullopt};
  }

  // Each from a tensor of its own, or all from `fused` where the family lacks the first.
  std::vector<Decoder::Projection> projections(
      const std::vector<std::pair<std::string_view, size_t>>& parts, std::string_view fused,
      size_t columns, bool has_bias) const {
    size_t all_rows = 0;
    for (const auto& [name, rows] : parts) all_rows += rows;
    std::vector<Decoder::Projection> found;
    size_t first_row = 0;
    for (const auto& [name, rows] : parts) {
      found.push_back(
          is_listed(parts.front().first)
              ? projection(name, rows, columns, has_bias)
              : Decoder::Projection{tensor(fused, {all_rows, columns}), first_row, rows, columns});
      first_row += rows;
    }
    return found;
  }

 private:
  bool is_listed(std::string_view name) const {
    return std::ranges::contains(family_.layer_modules, name, &Module::gguf);
  }

  const Model& source_;
  const Architecture& family_;
  std::string_view way_out_;
  std::map<std::tuple<std::optional<uint64_t>, std::string_view, std::string_view>, size_t> found_;
};

float real(const Config& config, std::string_view key, std::optional<double> fallback = {}) {
  return static_cast<float>(config.real(key, fallback));
}

void read_scales(Decoder& decoder, const Config& config, std::string_view type) {
  decoder.epsilon = real(config, "rms_norm_eps");
  decoder.attention_scale = 1 / std::sqrt(static_cast<float>(decoder.head_size));
  if (type == "granite") {
    decoder.attention_scale = real(config, "attention_multiplier", 1);
    decoder.embedding_scale = real(config, "embedding_multiplier", 1);
    decoder.residual_scale = real(config, "residual_multiplier", 1);
    decoder.logit_scale = 1 / real(config, "logits_scaling", 1);
  }
  config.require_usual_activation(type.starts_with("gemma"));
  if (!type.starts_with("gemma")) return;
  config.require(type == "gemma2" || !config.has("attn_logit_softcapping"),
                 "attn_logit_softcapping", "never caps them in this architecture");
  decoder.activation = Activation::TanhGelu;
  decoder.added_to_gains = 1;
  decoder.embedding_scale = std::sqrt(static_cast<float>(decoder.width));
  decoder.attention_scale = 1 / std::sqrt(real(config, "query_pre_attn_scalar"));
  decoder.attention_cap = real(config, "attn_logit_softcapping", 0);
  decoder.logit_cap = real(config, "final_logit_softcapping", 0);
}

bool slides(const Config& config, std::string_view type, size_t layer) {
  if (!config.has("sliding_window") || config["use_sliding_window"] == false) return false;
  if (type == "mistral" || type == "phi3") return true;
  if (const auto full = config.full_layers()) return !(*full)[layer];
  if (type.starts_with("qwen")) return layer >= config.count("max_window_layers", 0);
  return (layer + 1) % (type == "gemma2" ? 2 : config.count("sliding_window_pattern", 6)) != 0;
}

Decoder::Layer find_layer(const Decoder& decoder, const Finder& finder, const Config& config,
                          std::string_view type) {
  const size_t width = decoder.width;
  const bool biased =
      type != "mistral" && type != "phi3" && type != "qwen2" && config.flag("attention_bias");
  const bool mlp_biased = (type == "llama" || type == "granite") && config.flag("mlp_bias");
  Decoder::Layer layer = {
      .attention = {finder.tensor("attn_norm", {width}),
                    finder.projections({{"attn_q", decoder.query_size()},
                                        {"attn_k", decoder.key_size()},
                                        {"attn_v", decoder.key_size()}},
                                       "attn_qkv", width, biased || type == "qwen2"),
                    finder.projection("attn_output", width, decoder.query_size(), biased),
                    finder.norm_if_listed("post_attention_norm", width)},
      .mlp = {finder.tensor("ffn_norm", {width}),
              finder.projections({{"ffn_gate", decoder.inner_size}, {"ffn_up", decoder.inner_size}},
                                 "ffn_up", width, mlp_biased),
              finder.projection("ffn_down", width, decoder.inner_size, mlp_biased),
              finder.norm_if_listed("post_ffw_norm", width)},
      .query_norm = finder.norm_if_listed("attn_q_norm", decoder.head_size),
      .key_norm = finder.norm_if_listed("attn_k_norm", decoder.head_size)};
  if (slides(config, type, *finder.layer)) {
    layer.window = config.count("sliding_window");
    layer.rope = type == "gemma3_text" ? 1 : 0;
  }
  return layer;
}

}  // namespace

bool Decoder::may_run(const Model& source) { return runnable_family(source) != nullptr; }

Decoder::Decoder(const Model& source, std::string_view way_out) {
  const Architecture& family = family_of(source, way_out);
  const std::string_view type = family.model_type;
  const Config config = Config::of(dynamic_cast<const Folder&>(source), family,
                                   {"tb-quant cannot run a model with", "it", way_out});
  vocabulary = config.count("vocab_size");
  width = config.count("hidden_size");
  inner_size = config.count("intermediate_size");
  heads = config.count("num_attention_heads");
  key_heads = config.count("num_key_value_heads", heads);
  head_size = config.count("head_dim", width / heads);
  if (heads % key_heads != 0) {
    config.fail_value("num_key_value_heads", "a divisor of the number of heads");
  }
  if (head_size % 2 != 0 || head_size == 0) config.fail_value("head_dim", "even");
  config.require(config["is_causal"] != false, "is_causal", "attends only backwards");
  config.require(!config.flag("use_bidirectional_attention"), "use_bidirectional_attention",
                 "attends only backwards");
  read_scales(*this, config, type);
  if (const Json& start = config["bos_token_id"];
      start.is_number_unsigned() && start < vocabulary) {
    start_token = start.get<uint32_t>();
  }

  Finder finder(source, family, way_out);
  // Either of a tied pair may stand for both. If both are there, transformers uses both.
  const bool is_tied = config.flag("tie_word_embeddings");
  const auto either = [&](const char* own, const char* other) {
    return is_tied && !finder.has(own) ? other : own;
  };
  embedding = finder.tensor(either("token_embd", "output"), {vocabulary, width});
  head = finder.projection(either("output", "token_embd"), vocabulary, width, false);
  final_norm = finder.tensor("output_norm", {width});
  for (finder.layer = 0; finder.layer < config.count("num_hidden_layers"); ++*finder.layer) {
    layers.push_back(find_layer(*this, finder, config, type));
  }
  longest_sequence = std::clamp<size_t>(config.count("max_position_embeddings"), 2, kBatchTokens);
  read_ropes(*this, config, type);
}

}  // namespace tbq
