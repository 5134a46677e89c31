// Modules are named by pattern and not by the class "Linear". A class would also catch the heads
// that a loader adds, for which the file has nothing quantized.
#include "formats/checkpoint/quantization_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <set>

#include "codecs/minifloats/minifloats.hpp"

namespace tbq::checkpoint {
namespace {

std::string literal(std::string_view text) { return RE2::QuoteMeta(std::string(text)); }

constexpr const char* kAnyStart = R"((.*\.)?)";

std::string any_of(const std::vector<std::string>& patterns) {
  return patterns.size() == 1 ? patterns.front() : fmt::format("({})", fmt::join(patterns, "|"));
}

class Patterns {
 public:
  // Loaders put different things before a layer, and ask for fused layers by names of their own.
  void add_in_layer(const Architecture& family, const Place& place, bool is_fused) {
    const Module& module = *place.module;
    if (!places_.emplace(&module, *place.layer).second) return;  // Another expert's.
    std::vector<std::string> names = {literal(module.name)};
    if (!module.loaded_as.empty()) names.push_back(literal(module.loaded_as));
    for (size_t index = 0; is_fused && index < module.fused_as.size(); ++index) {
      names.push_back(literal(module.fused_as[index]));
    }
    RE2::Replace(&names.front(), R"(\\#)", R"(\\d+)");
    std::string layers = literal(family.layers);
    if (!family.loaded_layers.empty()) layers = any_of({layers, literal(family.loaded_layers)});
    // A vision tower has layers of the same names.
    if (!family.text_type.empty()) layers = R"(language_model\.(model\.)?)" + layers;
    layers_[{kAnyStart + layers, any_of(names)}].insert(*place.layer);
  }

  // With all that is inside it, wherever a loader puts it.
  void add_whole(std::string_view name) {
    layers_[{kAnyStart + literal(name.substr(0, name.find('.'))), R"((\..*)?)"}];
  }

  void add_head() { layers_[{kAnyStart, "lm_head"}]; }

  // Any other module is matched from its start, so that "dense" cannot stand for "output.dense".
  void add_other(const Architecture& family, std::string_view tensor_name) {
    static const RE2 kParts(R"((?s)(?:(.*?)\.(0|[1-9]\d{0,8})\.)?(.*)\.weight)");
    std::string before;
    std::string number;
    std::string after;
    if (!RE2::FullMatch(std::string(family.inner_name(tensor_name)), kParts, &before, &number,
                        &after)) {
      return;
    }
    std::vector<std::string> prefixes;
    for (const std::string_view prefix : base_model_prefixes()) prefixes.push_back(literal(prefix));
    if (!family.base.empty() && !without_base_model(family.base).empty()) {
      prefixes = {literal(family.base)};
    }
    std::set<uint64_t>& numbers = layers_[{
        fmt::format("({})?{}", fmt::join(prefixes, "|"), literal(before)), literal(after)}];
    if (!number.empty()) numbers.insert(std::stoull(number));
  }

  Json list() const {
    Json patterns = Json::array();
    for (const auto& [around, numbers] : layers_) {
      const std::string middle =
          numbers.empty() ? "" : fmt::format(R"(\.({})\.)", fmt::join(numbers, "|"));
      patterns.push_back(fmt::format("re:{}{}{}$", around.first, middle, around.second));
    }
    return patterns;
  }

 private:
  // What comes before and after a layer's number, and the numbers.
  std::map<std::pair<std::string, std::string>, std::set<uint64_t>> layers_;
  std::set<std::pair<const Module*, uint64_t>> places_;
};

std::string format_of(const Scheme& scheme) {
  return std::string(scheme.is_float() ? scheme.layout()->format : kPackQuantized);
}

Json describe(const Scheme& scheme) {
  Json weights = {{"num_bits", scheme.bits},
                  {"type", scheme.is_float() ? "float" : "int"},
                  {"symmetric", !scheme.asymmetric},
                  {"strategy", scheme.group_size == 0 ? "channel" : "group"}};
  if (scheme.has_blocks()) {
    weights["block_structure"] = {scheme.group_size, scheme.group_size};
  } else if (scheme.group_size != 0) {
    weights["group_size"] = scheme.group_size;
  }
  if (const FloatLayout* layout = scheme.layout()) {
    weights["strategy"] = layout->strategy;
    if (!layout->scale_in_torch.empty()) weights["scale_dtype"] = layout->scale_in_torch;
  }
  return weights;
}

Json describe_group(const Scheme& scheme, const Patterns& targets, const Plan& plan) {
  Json group = {
      {"targets", targets.list()}, {"format", format_of(scheme)}, {"weights", describe(scheme)}};
  if (!scheme.is_float() || scheme.layout()->input_strategy.empty() ||
      (scheme.has_blocks() && has_ragged_blocks(plan))) {
    return group;
  }
  Json& inputs = group["input_activations"] = {{"num_bits", 8},
                                               {"type", "float"},
                                               {"symmetric", true},
                                               {"dynamic", true},
                                               {"strategy", scheme.layout()->input_strategy}};
  if (scheme.has_blocks()) inputs["group_size"] = scheme.group_size;
  return group;
}

}  // namespace

std::vector<Scheme> schemes_of(const Plan& plan) {
  std::vector<Scheme> schemes;
  std::set<uint64_t> group_sizes;
  for (const PlannedTensor& planned : plan.tensors) {
    const Encoding& encoding = planned.tensor.encoding();
    const Scheme& scheme =
        schemes.emplace_back(encoding.bits == 0 ? Scheme()
                                                : Scheme{encoding.bits, encoding.asymmetric,
                                                         encoding.group_size, encoding.name});
    if (scheme.bits != 0 && !scheme.is_float() && encoding.group_size < planned.tensor.columns) {
      group_sizes.insert(encoding.group_size);
    }
  }
  // A row as wide as other layers' groups counts as a group, so that the model keeps one scheme.
  for (Scheme& scheme : schemes) {
    if (scheme.is_float() ? scheme.layout()->strategy == "channel"
                          : !group_sizes.contains(scheme.group_size)) {
      scheme.group_size = 0;
    }
  }
  return schemes;
}

bool has_ragged_blocks(const Plan& plan) {
  return std::ranges::any_of(plan.tensors, [](const PlannedTensor& planned) {
    const FloatLayout* layout = float_layout(planned.tensor.codec->name());
    return layout != nullptr && layout->has_blocks() &&
           planned.tensor.columns % minifloats::kBlockSide != 0;
  });
}

std::vector<std::vector<size_t>> fused_layers(const Architecture& family, const Plan& plan) {
  std::map<std::pair<uint64_t, std::string_view>, std::map<Role, size_t>> parts;
  for (size_t index = 0; index < plan.tensors.size(); ++index) {
    const Place place = family.locate(plan.tensors[index].tensor.name);
    if (!place.is_linear_weight() || place.module->fused_as.empty()) continue;
    parts[{*place.layer, place.module->fused_as.front()}][place.module->role] = index;
  }
  std::vector<std::vector<size_t>> layers;
  for (const auto& [name, by_role] : parts) {
    std::vector<size_t>& layer = layers.emplace_back();
    for (const auto& [role, index] : by_role) layer.push_back(index);
  }
  return layers;
}

bool unpacks_while_loading(const Folder& model) {
  const std::string name = model.model_class();
  return !model.packed_architecture().generates_text || model.has_sentence_modules ||
         !(name.empty() || names_a_generator(name));
}

Json quantization_config(const Folder& source, const Plan& plan) {
  const Architecture& family = source.packed_architecture();
  const std::vector<Scheme> schemes = schemes_of(plan);
  std::set<size_t> stands_for_fused;
  for (const std::vector<size_t>& parts : fused_layers(family, plan)) {
    const auto agrees = [&](size_t part) { return schemes[part] == schemes[parts.front()]; };
    if (std::ranges::all_of(parts, agrees)) stands_for_fused.insert(parts.front());
  }
  std::map<Scheme, Patterns> patterns;
  Scheme of_experts;
  bool quantizes_head = false;
  const bool is_wrapper = !family.text_type.empty();
  for (size_t index = 0; index < plan.tensors.size(); ++index) {
    const Tensor& tensor = plan.tensors[index].tensor;
    const Place place = family.locate(tensor.name);
    Patterns& own = patterns[schemes[index]];
    if (place.is_linear_weight()) {
      own.add_in_layer(family, place, stands_for_fused.contains(index));
      if (place.expert) of_experts = schemes[index];
    } else if (tensor.codec->is_quantized()) {
      own.add_head();
      quantizes_head = true;
    } else if (tensor.shape.size() != 2 || tensor.name == "lm_head.weight") {
      continue;
    } else if (!is_wrapper) {
      own.add_other(family, tensor.name);
    } else if (!place.layer) {
      own.add_whole(family.inner_name(tensor.name));
    } else if (place.module != nullptr) {
      own.add_in_layer(family, place, true);
    }
  }
  if (is_wrapper && !quantizes_head) patterns[Scheme()].add_whole("lm_head");

  // vLLM wants every linear layer accounted for, even a tied head that has no tensor.
  Json ignore = patterns[Scheme()].list();
  if (!quantizes_head) ignore.insert(ignore.begin(), "lm_head");
  patterns.erase(Scheme());
  Json groups = Json::object();
  std::set<std::string> formats;
  // transformers decodes all experts by the first group that mentions any, even shared ones.
  for (const bool has_experts : {true, false}) {
    for (const auto& [scheme, targets] : patterns) {
      if ((scheme == of_experts) != has_experts) continue;
      const std::string name = fmt::format("group_{}", groups.size());
      groups[name] = describe_group(scheme, targets, plan);
      formats.insert(format_of(scheme));
    }
  }
  Json config = {{"quant_method", kQuantMethod},
                 {"format", formats.size() == 1 ? *formats.begin() : "mixed-precision"},
                 {"quantization_status", "compressed"},
                 {"ignore", ignore},
                 {"config_groups", groups}};
  if (unpacks_while_loading(source)) config["dequantize"] = true;
  return config;
}

}  // namespace tbq::checkpoint
