#include "model/listed_family.hpp"

#include <algorithm>

namespace tbq {
namespace {

std::vector<std::string_view> words_of(std::string_view list) {
  std::vector<std::string_view> words;
  while (!list.empty()) {
    words.push_back(list.substr(0, list.find(' ')));
    list.remove_prefix(std::min(words.back().size() + 1, list.size()));
  }
  return words;
}

// The second is empty if the separator is absent.
std::pair<std::string_view, std::string_view> split(std::string_view word, char separator) {
  const size_t at = std::min(word.find(separator), word.size());
  return {word.substr(0, at), word.substr(std::min(at + 1, word.size()))};
}

// What the last part of a linear layer's name tells. Servers fuse parts in the order of their
// roles.
struct Ending {
  std::string_view name;
  Role role;
  std::string_view fused_as;
};

constexpr Ending kEndings[] = {{"q_proj", Role::Query, "qkv_proj"},
                               {"k_proj", Role::Key, "qkv_proj"},
                               {"v_proj", Role::Value, "qkv_proj"},
                               {"query", Role::Query, "qkv_proj"},
                               {"key", Role::Key, "qkv_proj"},
                               {"value", Role::Value, "qkv_proj"},
                               {"q_a_proj", Role::Query, "fused_qkv_a_proj"},
                               {"kv_a_proj_with_mqa", Role::Key, "fused_qkv_a_proj"},
                               {"in_proj_qkv", Role::Query, "in_proj_qkvz"},
                               {"in_proj_z", Role::Key, "in_proj_qkvz"},
                               {"o_proj", Role::AttentionOutput},
                               {"out_proj", Role::AttentionOutput},
                               {"gate_proj", Role::Gate, "gate_up_proj"},
                               {"up_proj", Role::Up, "gate_up_proj"},
                               {"down_proj", Role::Down},
                               {"w1", Role::Gate, "w13"},
                               {"w3", Role::Up, "w13"},
                               {"w2", Role::Down}};

Module layer_module(std::string_view word, size_t set) {
  if (!word.starts_with('*')) return {.name = word, .role = Role::Other, .set = set};
  const auto [name, loaded_as] = split(word.substr(1), '=');
  Module module = {.name = name, .role = Role::OtherLinear, .loaded_as = loaded_as, .set = set};
  const size_t last = name.rfind('.') + 1;
  const auto* const ending = std::ranges::find(kEndings, name.substr(last), &Ending::name);
  if (ending == std::end(kEndings)) return module;
  module.role = ending->role;
  if (ending->fused_as.empty() || module.is_expert()) return module;
  module.fused_as = {std::string(name.substr(0, last)).append(ending->fused_as)};
  if (name.starts_with("attention.self.")) module.fused_as.emplace_back(kBertsFusedLayer);
  return module;
}

}  // namespace

std::vector<Architecture> ListedFamily::expanded() const {
  const auto [saved, loaded] = split(layers, '=');
  const size_t last = saved.rfind('.') + 1;
  Architecture family = {.stack = saved.substr(0, last),
                         .layers = saved.substr(last),
                         .ties_head = kind != Kind::Generator,
                         .generates_text = kind != Kind::Encoder,
                         .shares_key_heads = false,
                         .inner_size_key = "",
                         .base = base,
                         .loaded_layers = loaded};
  for (size_t set = 0; set < layer_modules.size(); ++set) {
    for (const std::string_view word : words_of(layer_modules[set])) {
      family.layer_modules.push_back(layer_module(word, set));
    }
  }
  if (!embedding.empty()) family.outer_modules.push_back({embedding, Role::Embedding});
  for (const std::string_view name : words_of(outer_modules)) {
    family.outer_modules.push_back({name, name == "lm_head" ? Role::Head : Role::Other});
  }

  std::vector<Architecture> families;
  for (const std::string_view type : words_of(model_types)) {
    families.emplace_back(family).model_type = type;
  }
  return families;
}

}  // namespace tbq
