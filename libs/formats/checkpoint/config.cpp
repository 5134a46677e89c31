#include "formats/checkpoint/config.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace tbq::checkpoint {
namespace {

constexpr std::string_view kLlamaDefaults = R"({"vocab_size": 32000, "hidden_size": 4096,
    "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32,
    "max_position_embeddings": 2048, "rms_norm_eps": 1e-6, "rope_theta": 1e4})";
constexpr size_t kLongestValueShown = 80;

bool is_positive(const Json& value) { return value.is_number() && value > 1e-37 && value < 1e37; }

}  // namespace

Config Config::of(const Folder& source, const Architecture& family, Refusal refusal) {
  const Json& root = source.config.root;
  Json values = Json::parse(kLlamaDefaults);
  values.update(Json::parse(family.gguf.defaults));
  values["tie_word_embeddings"] = family.ties_head;
  Json given = source.model_type() == family.model_type ? root : member(root, "text_config");
  // A class ignores a window that it does not declare.
  for (const char* key : {"sliding_window", "use_sliding_window", "max_window_layers"}) {
    if (given.is_object() && !values.contains(key)) given.erase(key);
  }
  if (given.is_object()) values.update(given);
  if (root.contains("tie_word_embeddings")) {
    values["tie_word_embeddings"] = root["tie_word_embeddings"];
  }
  if (values.contains("num_experts")) values["num_local_experts"] = values["num_experts"];
  return {source.path / kConfigName, std::move(values), refusal};
}

uint32_t Config::count(std::string_view key, std::optional<uint32_t> fallback) const {
  const Json& value = (*this)[key];
  if (fallback && (value.is_null() || value == *fallback)) return *fallback;
  if (!is_positive(value) || value > INT32_MAX || value != value.get<uint32_t>()) {
    fail_value(key, "a positive whole number");
  }
  return value.get<uint32_t>();
}

double Config::real(std::string_view key, std::optional<double> fallback) const {
  const Json& value = (*this)[key];
  if (fallback && (value.is_null() || value == *fallback)) return *fallback;
  if (!is_positive(value)) fail_value(key, "a positive number");
  return value.get<double>();
}

bool Config::flag(std::string_view key) const {
  if (has(key) && !(*this)[key].is_boolean()) fail_value(key, "true or false");
  return (*this)[key] == true;
}

std::vector<float> Config::reals(std::string_view key, size_t size) const {
  const Json& list = (*this)[key];
  if (!list.is_array() || list.size() != size || !std::ranges::all_of(list, is_positive)) {
    fail_value(key, fmt::format("a list of {} positive numbers", size));
  }
  return list.get<std::vector<float>>();
}

std::optional<std::vector<bool>> Config::full_layers() const {
  const Json& types = (*this)["layer_types"];
  if (types.is_null()) return std::nullopt;
  if (!types.is_array() || types.size() != count("num_hidden_layers")) {
    fail_value("layer_types", "a list with an entry for each layer");
  }
  std::vector<bool> full;
  for (const Json& type : types) full.push_back(type == "full_attention");
  return full;
}

void Config::require_usual_activation(bool is_gemma) const {
  const char* const key = is_gemma ? "hidden_activation" : "hidden_act";
  const Json& name = (*this)[key];
  require(name.is_null() || (is_gemma ? name == "gelu_pytorch_tanh" || name == "gelu_new"
                                      : name == "silu" || name == "swish"),
          key, "has one activation for each architecture");
}

void Config::require(bool is_expressible, std::string_view key, std::string_view why,
                     std::string_view way_out) const {
  if (is_expressible) return;
  fail(file_, fmt::format("{} {}: {} {}", refusal_.opening, shown(key), refusal_.runner, why),
       way_out.empty() ? refusal_.way_out : way_out);
}

void Config::fail_value(std::string_view key, std::string_view wanted) const {
  fail(file_, fmt::format("{} should be {}", shown(key), wanted),
       "use the file that was saved with the model");
}

std::string Config::shown(std::string_view key) const {
  return fmt::format("\"{}\": {}", key, cut_short(json_text((*this)[key]), kLongestValueShown));
}

}  // namespace tbq::checkpoint
