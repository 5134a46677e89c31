// Modules are named by pattern and not by the class "Linear". A class would also catch the heads
// that a loader adds, for which the file has nothing quantized.
#include "formats/checkpoint/quantization_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <set>

namespace tbq::checkpoint {
namespace {

std::string literal(std::string_view text) { return RE2::QuoteMeta(std::string(text)); }

class Patterns {
 public:
  // Loaders put different things before a layer, and ask for fused layers by names of their own.
  void add_linear(const Architecture& family, const Place& place, bool is_fused) {
    std::string names = literal(place.module->name);
    if (is_fused) {
      for (const std::string_view fused : place.module->fused_as) names += '|' + literal(fused);
      names = '(' + names + ')';
    }
    layers_[{R"((.*\.)?)" + literal(family.layers), names}].insert(*place.layer);
  }

  // Any other module is matched from its start, so that "dense" cannot stand for "output.dense".
  void add_other(std::string_view tensor_name) {
    static const RE2 kParts(R"((?s)(?:(.*?)\.(0|[1-9]\d{0,8})\.)?(.*)\.weight)");
    std::string before;
    std::string number;
    std::string after;
    if (!RE2::FullMatch(std::string(without_base_model(tensor_name)), kParts, &before, &number,
                        &after)) {
      return;
    }
    std::vector<std::string> prefixes;
    for (const std::string_view prefix : base_model_prefixes()) prefixes.push_back(literal(prefix));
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
};

Json describe(const Scheme& scheme) {
  Json weights = {{"num_bits", scheme.bits},
                  {"type", "int"},
                  {"symmetric", !scheme.asymmetric},
                  {"strategy", scheme.group_size == 0 ? "channel" : "group"}};
  if (scheme.group_size != 0) weights["group_size"] = scheme.group_size;
  return weights;
}

bool is_linear_weight(const Place& place) {
  return place.module != nullptr && place.module->is_linear() && place.leaf == "weight";
}

}  // namespace

std::vector<Scheme> schemes_of(const Plan& plan) {
  std::vector<Scheme> schemes;
  std::set<uint64_t> group_sizes;
  for (const PlannedTensor& planned : plan.tensors) {
    const Encoding& encoding = planned.tensor.encoding();
    schemes.push_back({encoding.bits, encoding.asymmetric, encoding.group_size});
    if (encoding.group_size < planned.tensor.columns) group_sizes.insert(encoding.group_size);
  }
  // A row as wide as other layers' groups counts as a group, so that the model keeps one scheme.
  for (Scheme& scheme : schemes) {
    if (!group_sizes.contains(scheme.group_size)) scheme.group_size = 0;
  }
  return schemes;
}

std::vector<std::vector<size_t>> fused_layers(const Architecture& family, const Plan& plan) {
  std::map<std::pair<uint64_t, std::string_view>, std::map<Role, size_t>> parts;
  for (size_t index = 0; index < plan.tensors.size(); ++index) {
    const Place place = family.locate(plan.tensors[index].tensor.name);
    if (!is_linear_weight(place) || place.module->fused_as.empty()) continue;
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
         !(name.empty() || name.ends_with("ForCausalLM"));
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
  for (size_t index = 0; index < plan.tensors.size(); ++index) {
    const Tensor& tensor = plan.tensors[index].tensor;
    if (const Place place = family.locate(tensor.name); is_linear_weight(place)) {
      patterns[schemes[index]].add_linear(family, place, stands_for_fused.contains(index));
    } else if (tensor.shape.size() == 2 && tensor.name != "lm_head.weight") {
      patterns[Scheme()].add_other(tensor.name);
    }
  }

  // vLLM wants every linear layer accounted for, even a tied head that has no tensor.
  Json ignore = patterns[Scheme()].list();
  ignore.insert(ignore.begin(), "lm_head");
  patterns.erase(Scheme());
  Json groups = Json::object();
  for (const auto& [scheme, targets] : patterns) {
    const std::string name = fmt::format("group_{}", groups.size());
    groups[name] = {
        {"targets", targets.list()}, {"format", kPackQuantized}, {"weights", describe(scheme)}};
  }
  Json config = {{"quant_method", "compressed-tensors"},
                 {"format", kPackQuantized},
                 {"quantization_status", "compressed"},
                 {"ignore", ignore},
                 {"config_groups", groups}};
  if (unpacks_while_loading(source)) config["dequantize"] = true;
  return config;
}

}  // namespace tbq::checkpoint
