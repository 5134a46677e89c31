#include "plan/recipe.hpp"

#include "base/text.hpp"

namespace tbq {

Recipe Recipe::parse(const RecipeText& text, std::span<const std::string> known_dtypes) {
  Recipe recipe = {{}, Rules(text.rules, known_dtypes), text.pure};
  if (!text.dtype.empty()) recipe.settings.dtype = parse_dtype(text.dtype, known_dtypes);
  if (!text.scheme.empty()) recipe.settings.asymmetric = parse_scheme(text.scheme);
  if (!text.method.empty()) recipe.settings.method = parse_method(text.method);
  if (!text.group_size.empty()) recipe.settings.grouping = parse_grouping(text.group_size);
  return recipe;
}

Settings Recipe::completed(const Settings& defaults, const Settings& rule) const {
  Settings asked = rule.or_else(settings);
  if (asked.grouping && asked.grouping->kind == Grouping::Kind::Auto) asked.grouping.reset();
  return asked.or_else(defaults);
}

RecipeText Recipe::text(const Settings& defaults) const {
  const Settings filled = completed(defaults);
  RecipeText text = {.dtype = *filled.dtype, .method = spelled(*filled.method)};
  if (filled.asymmetric) text.scheme = *filled.asymmetric ? "asymmetric" : "symmetric";
  if (filled.grouping) text.group_size = spelled(*filled.grouping);
  for (const Rule& rule : rules.all()) text.rules.push_back(rule.text);
  text.pure = pure;
  if (importance) {
    text.imatrix = printable(importance->path.filename().native());
    text.imatrix_hash = hex16(importance->hash);
  }
  return text;
}

}  // namespace tbq
