#include "formats/gguf/presets.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/gguf/types.hpp"

namespace tbq::gguf {
namespace {

using At = const Situation&;

bool is_early(At at) { return at.index < at.count / 8; }
bool is_earliest(At at) { return at.index < at.count / 16; }
// Both ends of the model, and every third layer between.
bool deserves_more(At at) {
  return is_early(at) || at.index >= 7 * at.count / 8 || (at.index - at.count / 8) % 3 == 2;
}

const char* when(bool holds, const char* type, const char* otherwise = nullptr) {
  return holds ? type : otherwise;
}

const char* six_bits_for_some(At at) { return when(deserves_more(at), "q6_k"); }
const char* large_three_bits(At at) { return when(at.is_falcon, "q4_k", "q5_k"); }
const char* iq4_values(At at) { return when(at.has_grouped_heads, "q5_k"); }
const char* iq4_down(At at) { return when(is_early(at) && !at.has_importance, "q5_k"); }

constexpr auto kPresets = std::to_array<Preset>({
    {"q2_k_s", 21, "q2_k", [](At at) { return when(at.has_grouped_heads, "q4_k"); },
     [](At at) { return when(is_early(at), "q4_k"); }},
    {"q2_k", 10, "q2_k", [](At at) { return when(at.has_grouped_heads, "q4_k", "q3_k"); },
     [](At) { return when(true, "q3_k"); }, [](At at) { return when(!at.is_falcon, "q3_k"); }},
    {"q3_k_s", 11, "q3_k"},
    {"q3_k_m", 12, "q3_k", [](At at) { return when(at.index < 2, "q5_k", "q4_k"); },
     [](At at) {
       return when(is_earliest(at), "q5_k", when(!at.is_falcon || deserves_more(at), "q4_k"));
     },
     [](At at) { return when(!at.is_falcon, "q4_k"); }},
    {"q3_k_l", 13, "q3_k", [](At) { return when(true, "q5_k"); }, large_three_bits,
     large_three_bits},
    {"q4_k_s", 14, "q4_k", [](At at) { return when(at.index < 4, "q5_k"); },
     [](At at) { return when(is_early(at) && !at.is_falcon, "q5_k"); }},
    {"q4_k_m", 15, "q4_k", six_bits_for_some,
     [](At at) {
       return at.is_falcon && !is_earliest(at) ? when(deserves_more(at), "q5_k")
                                               : six_bits_for_some(at);
     }},
    {"q5_k_s", 16, "q5_k"},
    {"q5_k_m", 17, "q5_k", six_bits_for_some, six_bits_for_some},
    {"q6_k", 18, "q6_k"},
    {"iq4_nl", 25, "iq4_nl", iq4_values, iq4_down},
    {"iq4_xs", 30, "iq4_xs", iq4_values, iq4_down},
    {"q4_0", 2, "q4_0", nullptr,
     [](At at) { return when(is_early(at) && at.has_importance, "q4_1"); }},
    {"q4_1", 3, "q4_1"},
    {"q5_0", 8, "q5_0", nullptr,
     [](At at) { return when(is_early(at) && at.has_importance, "q5_1"); }},
    {"q5_1", 9, "q5_1"},
    {"q8_0", 7, "q8_0"},
    {"mxfp4", 38, "mxfp4"},
    {"mxfp4_moe", 38, "mxfp4"},
    {"f16", 1, "f16"},
    {"bf16", 32, "bf16"},
    {"f32", 0, "f32"},
});

constexpr std::array<std::pair<const char*, const char*>, 5> kAliases = {
    {{"q3_k", "q3_k_m"}, {"q4_k", "q4_k_m"}, {"q5_k", "q5_k_m"}, {"fp16", "f16"}, {"fp32", "f32"}}};

bool has(const Tensor& tensor, std::string_view part) { return tensor.name.contains(part); }

bool makes_values(const Tensor& tensor) {
  return has(tensor, "attn_v.weight") || has(tensor, "attn_qkv.weight") ||
         has(tensor, "attn_qkv_gate.weight") || has(tensor, "attn_kv_b.weight");
}

// Goes through a model's tensors in order, since some choices count those of a kind so far.
class Mixer {
 public:
  Mixer(const Preset& preset, const Metadata& model, const Plan& plan)
      : preset_(preset), base_(preset.base) {
    const std::string family(model.text("general.architecture"));
    const auto setting = [&](const char* key) { return model.number(family + key); };
    const uint64_t layers = setting(".block_count").value_or(0);
    const uint64_t heads = setting(".attention.head_count").value_or(0);
    const uint64_t key_heads = setting(".attention.head_count_kv").value_or(heads);
    experts_ = setting(".expert_count").value_or(0);
    is_70b_ = (layers == 80 && (family == "qwen2" || family == "olmo" || family == "deci" ||
                                (family == "llama" && heads != key_heads))) ||
              (layers == 68 && family == "jais2");
    values_ = down_ = {0, layers, !plan.recipe->imatrix.empty(),
                       key_heads > 0 && heads / key_heads >= 4, family == "falcon"};
    values_.count = 0;
    for (const PlannedTensor& planned : plan.tensors) {
      values_.count += makes_values(planned.tensor) ? 1U : 0U;
      has_head_ |= planned.tensor.name == "output.weight";
    }
  }

  std::string_view next(const Tensor& tensor) {
    if (type_named(base_)->codec->is_float()) return base_;
    const bool is_for_experts = preset_.name == std::string_view("mxfp4_moe");
    const bool embeds =
        tensor.name == "token_embd.weight" || tensor.name == "per_layer_token_embd.weight";
    if (tensor.name == "output.weight" || (embeds && !has_head_)) {
      return is_for_experts || values_.is_falcon || base_ == "q8_0" ? "q8_0" : "q6_k";
    }
    if (is_for_experts) return has(tensor, "_exps.") || has(tensor, "_chexps.") ? base_ : "q8_0";
    // With eight experts, attention is so small a part that more bits cost next to nothing.
    if (makes_values(tensor)) return for_values();
    if (has(tensor, "attn_k.weight")) return experts_ == 8 ? "q8_0" : base_;
    if (has(tensor, "attn_output.weight")) return for_attention_output();
    if (!has(tensor, "ffn_down")) return base_;
    if (experts_ > 1) down_.index = layer_of(tensor.name).value_or(0);
    const std::string_view type = chosen(preset_.down, down_);
    ++down_.index;
    return type;
  }

 private:
  std::string_view chosen(Preset::Choice choice, At at) const {
    return choice != nullptr && choice(at) != nullptr ? choice(at) : base_;
  }

  std::string_view for_values() {
    const std::string_view type = chosen(preset_.values, values_);
    ++values_.index;
    if (experts_ == 8) return "q8_0";
    return is_70b_ && (type == "q3_k" || type == "q4_k") ? "q5_k" : type;
  }

  std::string_view for_attention_output() const {
    if (experts_ != 8 || values_.is_falcon) return chosen(preset_.attention_output, values_);
    constexpr std::array<std::string_view, 7> kRaised = {"q2_k",   "q3_k_s", "q3_k_m", "q4_k_s",
                                                         "q4_k_m", "iq4_nl", "iq4_xs"};
    return std::ranges::contains(kRaised, preset_.name) ? "q5_k" : base_;
  }

  const Preset& preset_;
  std::string_view base_;
  uint64_t experts_ = 0;
  bool is_70b_ = false;
  bool has_head_ = false;
  Situation values_;
  Situation down_;
};

}  // namespace

std::vector<std::string> dtype_names() {
  std::vector<std::string> names;
  names.reserve(kPresets.size() + kAliases.size());
  for (const Preset& preset : kPresets) names.emplace_back(preset.name);
  for (const auto& [alias, preset] : kAliases) names.emplace_back(alias);
  return names;
}

const Preset& preset_named(std::string_view name) {
  for (const auto& [alias, preset] : kAliases) {
    if (name == alias) name = preset;
  }
  return *std::ranges::find(kPresets, name,
                            [](const Preset& preset) { return std::string_view(preset.name); });
}

const Preset& preset_of(const Plan& plan) {
  if (!plan.recipe) return preset_named("f32");
  if (!plan.recipe->dtype.empty()) return preset_named(plan.recipe->dtype);
  std::map<std::string_view, uint64_t> weights = {{"f32", 0}};
  for (const PlannedTensor& planned : plan.tensors) {
    if (planned.action == Action::Keep) continue;
    weights[planned.tensor.codec->name()] += planned.tensor.count;
  }
  return preset_named(
      std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first);
}

std::vector<std::string_view> mix(const Preset& preset, const Metadata& model, const Plan& plan,
                                  bool (*is_convertible)(const Tensor&)) {
  Mixer mixer(preset, model, plan);
  std::vector<std::string_view> types;
  types.reserve(plan.tensors.size());
  for (const PlannedTensor& planned : plan.tensors) {
    types.push_back(is_convertible(planned.tensor) ? mixer.next(planned.tensor) : "");
  }
  return types;
}

std::optional<uint64_t> layer_of(std::string_view tensor_name) {
  if (!tensor_name.starts_with("blk.")) return std::nullopt;
  return parse_unsigned(tensor_name.substr(4, tensor_name.find('.', 4) - 4));
}

}  // namespace tbq::gguf
