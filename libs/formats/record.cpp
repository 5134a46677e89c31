#include "formats/record.hpp"

#include "base/text.hpp"
#include "plan/settings.hpp"

namespace tbq {
namespace {

constexpr uint64_t kRecordVersion = 1;

std::optional<Method> method_named(const std::string& name) {
  for (const Method method : {Method::MinMax, Method::Mse, Method::Calibrated}) {
    if (spelled(method) == name) return method;
  }
  return std::nullopt;
}

// Those that are left out when they are empty.
constexpr std::array<std::pair<const char*, std::string RecipeText::*>, 6> kOccasionalSettings = {
    {{"imatrix", &RecipeText::imatrix},
     {"imatrix_xxh3", &RecipeText::imatrix_hash},
     {"calibration_xxh3", &RecipeText::calibration_hash},
     {"calibration_tokens", &RecipeText::calibration_tokens},
     {"seed", &RecipeText::seed},
     {"max_size", &RecipeText::max_size}}};

}  // namespace

Json recipe_json(const RecipeText& recipe) {
  Json object = {{"dtype", recipe.dtype},
                 {"scheme", recipe.scheme},
                 {"group_size", recipe.group_size},
                 {"method", recipe.method},
                 {"rules", recipe.rules}};
  if (recipe.pure) object["pure"] = true;
  for (const auto& [key, setting] : kOccasionalSettings) {
    if (!(recipe.*setting).empty()) object[key] = recipe.*setting;
  }
  return object;
}

Json new_record(const Plan& plan) {
  Json record = {{"version", kRecordVersion}};
  if (!plan.source_hash.empty()) record["source_xxh3"] = plan.source_hash;
  if (!plan.recipe || (plan.recipe->rules.empty() && plan.source_hash.empty())) return record;
  Json& methods = record["methods"] = Json::object();
  const Method usual = parse_method(plan.recipe->method);
  for (const PlannedTensor& planned : plan.tensors) {
    const Tensor& tensor = planned.tensor;
    if (tensor.method && tensor.method != tensor.codec->method_for(usual)) {
      methods[printable(tensor.name)] = spelled(*tensor.method);
    }
  }
  return record;
}

void read_record(Model& model, const Json& record, const Json& recipe) {
  if (member(record, "version") != kRecordVersion) {
    fail(model.path, "it has a record of an unknown version", "use a newer tb-quant");
  }
  if (recipe.is_null()) return;
  RecipeText& text = model.recipe.emplace();
  text = {text_or_empty(recipe, "dtype"), text_or_empty(recipe, "scheme"),
          text_or_empty(recipe, "group_size"), text_or_empty(recipe, "method")};
  for (const Json& rule : member(recipe, "rules")) {
    if (is_text(rule)) text.rules.push_back(rule);
  }
  text.pure = member(recipe, "pure") == true;
  for (const auto& [key, setting] : kOccasionalSettings) text.*setting = text_or_empty(recipe, key);
  model.source_hash = text_or_empty(record, "source_xxh3");
  // Without the list, any rule may have changed any tensor's method.
  const Json& methods = member(record, "methods");
  if (methods.is_null() && !text.rules.empty()) return;
  for (Tensor& tensor : model.tensors) {
    const std::string own = methods.empty() ? "" : text_or_empty(methods, printable(tensor.name));
    if (const auto method = method_named(own.empty() ? text.method : own)) {
      tensor.method = tensor.codec->method_for(*method);
    }
  }
}

void append_checksum_slot(std::string& text, PlannedTensor& planned) {
  planned.checksum_at = text.size();
  text += hex16(0);
}

uint64_t parse_checksum(std::string_view digits, const fs::path& file, std::string_view tensor) {
  const uint64_t value = parse_unsigned(digits, 16).value_or(0);
  if (hex16(value) != digits) fail_tensor(file, tensor, "its checksum is not 16 hex digits");
  return value;
}

}  // namespace tbq
