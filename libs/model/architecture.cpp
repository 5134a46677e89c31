#include "model/architecture.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace tbq {
namespace {

bool skip(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

// Takes "12." off the front.
std::optional<uint64_t> take_number(std::string_view& text) {
  const size_t dot = text.find('.');
  const std::optional<uint64_t> number =
      dot <= 9 ? parse_unsigned(text.substr(0, dot)) : std::nullopt;
  if (!number || (text[0] == '0' && dot > 1)) return std::nullopt;
  text.remove_prefix(dot + 1);
  return number;
}

}  // namespace

std::string_view Architecture::inner_name(std::string_view name) const {
  if (base.empty() || !skip(name, base)) name = without_base_model(name);
  const bool may_be_wrapped = !gguf.wrapper_type.empty() || !text_type.empty();
  return may_be_wrapped && skip(name, "language_model.") ? without_base_model(name) : name;
}

Place Architecture::locate(std::string_view tensor_name) const {
  Place place;
  std::string_view name = inner_name(tensor_name);
  if (std::string_view rest = name; skip(rest, stack) && skip(rest, layers) && skip(rest, ".")) {
    place.layer = take_number(rest);
    if (place.layer) name = rest;
  }
  const std::vector<Module>& modules = place.layer ? layer_modules : outer_modules;
  const auto find = [&](std::string_view wanted) {
    const auto found = std::ranges::find(modules, wanted, &Module::name);
    return found == modules.end() ? nullptr : &*found;
  };
  // Only the entries for GGUF list lone parameters.
  place.module = loads_packed ? nullptr : find(name);
  if (place.module != nullptr) return place;
  const size_t dot = name.rfind('.');
  place.leaf = name.substr(dot + 1);
  name = name.substr(0, dot);
  constexpr std::string_view kExperts = ".experts.";
  if (const size_t at = name.find(kExperts); at != std::string_view::npos) {
    std::string_view rest = name.substr(at + kExperts.size());
    place.expert = take_number(rest);
    if (place.expert) {
      place.module =
          find(std::string(name.substr(0, at)).append(kExperts).append("#.").append(rest));
    }
  } else {
    place.module = find(name);
  }
  return place;
}

const Architecture* architecture_of(std::string_view model_type, std::string_view text_type) {
  for (const Architecture& family : architectures()) {
    if (family.model_type != model_type || !family.loads_packed) continue;
    if (text_type.empty() || family.text_type.empty() || family.text_type == text_type) {
      return &family;
    }
  }
  return nullptr;
}

const Architecture* gguf_architecture_of(std::string_view model_type) {
  for (const Architecture& family : architectures()) {
    if (family.model_type != model_type && family.gguf.wrapper_type != model_type) continue;
    if (!family.gguf.architecture.empty()) return &family;
  }
  return nullptr;
}

std::span<const std::string_view> base_model_prefixes() {
  static constexpr std::array<std::string_view, 3> kPrefixes = {"model.", "bert.", "roberta."};
  return kPrefixes;
}

std::string_view without_base_model(std::string_view name) {
  for (const std::string_view prefix : base_model_prefixes()) {
    if (skip(name, prefix)) break;
  }
  return name;
}

std::string_view small_role_by_name(std::string_view tensor_name) {
  const std::string name = '.' + lower_case(tensor_name);
  if (name.contains("norm")) return "norm";
  if (name.contains("bias")) return "bias";
  for (const char* ending : {".gate.weight", ".router.weight", ".shared_expert_gate.weight"}) {
    if (name.ends_with(ending)) return "expert router";
  }
  return "";
}

}  // namespace tbq
