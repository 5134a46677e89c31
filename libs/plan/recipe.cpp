#include "plan/recipe.hpp"

#include "base/text.hpp"

namespace tbq {

Recipe Recipe::parse(const RecipeText& text, std::span<const std::string> known_dtypes) {
  Recipe recipe = {{}, Rules(text.rules, known_dtypes), text.pure};
  if (!text.dtype.empty()) recipe.settings.dtype = parse_dtype(text.dtype, known_dtypes);
  if (!text.scheme.empty()) recipe.settings.asymmetric = parse_scheme(text.scheme);
  if (!text.method.empty()) recipe.settings.method = parse_method(text.method);
  if (!text.group_size.empty()) recipe.settings.grouping = parse_grouping(text.group_size);
  if (!text.calibration_tokens.empty()) {
    recipe.calibration.tokens = parse_calibration_tokens(text.calibration_tokens);
  }
  if (!text.seed.empty()) recipe.calibration.seed = parse_seed(text.seed);
  if (!text.max_size.empty()) recipe.max_size = parse_max_size(text.max_size);

  if (!recipe.is_calibrated() &&
      !(text.calibration + text.calibration_tokens + text.seed).empty()) {
    fail_usage("--calibration, --calibration-tokens and --seed need --method calibrated");
  }
  if (recipe.is_calibrated() && !text.imatrix.empty()) {
    fail_usage("--method calibrated measures importance itself; leave --imatrix out");
  }
  if (!text.calibration.empty() && !text.seed.empty()) {
    fail_usage("--seed is for text that the model writes; leave it or --calibration out");
  }
  if (recipe.max_size && (!text.dtype.empty() || text.pure)) {
    fail_usage("--max-size chooses the types itself; leave the type and --pure out, or use rules");
  }
  return recipe;
}

Settings Recipe::completed(const Defaults& defaults, const Settings& rule) const {
  Settings asked = rule.or_else(settings);
  if (asked.grouping && asked.grouping->kind == Grouping::Kind::Auto) asked.grouping.reset();
  Settings filled = asked.or_else(defaults.settings);
  const auto own = defaults.methods.find(*filled.dtype);
  if (!asked.method && own != defaults.methods.end()) filled.method = own->second;
  return filled;
}

RecipeText Recipe::text(const Defaults& defaults) const {
  const Settings filled = completed(defaults);
  RecipeText text = {.dtype = *filled.dtype, .method = spelled(*filled.method)};
  if (filled.asymmetric) text.scheme = *filled.asymmetric ? "asymmetric" : "symmetric";
  if (filled.grouping) text.group_size = spelled(*filled.grouping);
  for (const Rule& rule : rules.all()) {
    std::string& spelling = text.rules.emplace_back(rule.text);
    if (!rule.settings || rule.settings->method) continue;
    // The text names a method for the model, which this rule would otherwise be read to take.
    const Method method = *completed(defaults, *rule.settings).method;
    if (method != filled.method) spelling += "," + std::string(spelled(method));
  }
  text.pure = pure;
  if (importance) {
    text.imatrix = printable(importance->path.filename().native());
    text.imatrix_hash = hex16(importance->hash);
  }
  if (max_size) {
    text.dtype.clear();
    text.max_size = std::to_string(*max_size);
  }
  if (!is_calibrated()) return text;
  uint64_t tokens = calibration.tokens;
  if (calibration.file) {
    text.calibration_hash = hex16(calibration.file->hash);
    tokens = std::min<uint64_t>(tokens, calibration.file->text.ids.size());
  } else {
    text.seed = std::to_string(calibration.seed);
  }
  text.calibration_tokens = std::to_string(tokens);
  return text;
}

}  // namespace tbq
