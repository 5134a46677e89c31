// Where a recipe meets the formats.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "formats/checkpoint/checkpoint.hpp"
#include "formats/gguf/importance.hpp"
#include "formats/token_file.hpp"

namespace tbq {

Recipe make_recipe(const RecipeText& text) {
  Recipe recipe = Recipe::parse(text, known_dtypes());
  if (!text.imatrix.empty()) recipe.importance = gguf::read_importance(text.imatrix);
  if (!text.calibration.empty()) {
    recipe.calibration.file = read_token_file(text.calibration, kFewestCalibrationTokens);
  }
  return recipe;
}

void require_applicable(const Recipe& recipe, const Format& format, const fs::path& source) {
  const Format::Traits& traits = format.traits();
  const auto require = [&](bool applies, const std::string& what) {
    if (applies) return;
    fail(source, fmt::format("{} does not apply to the {} format", what, traits.name),
         fmt::format("its types are {}{}", fmt::join(traits.dtypes, ", "),
                     &format == &checkpoint_format()
                         ? "; for a GGUF, name the output *.gguf or give --format gguf"
                         : ""),
         Cause::Inapplicable);
  };
  const auto check = [&](const Settings& settings, const std::string& within) {
    require(!settings.dtype || std::ranges::contains(traits.dtypes, *settings.dtype),
            "the type " + settings.dtype.value_or("") + within);
    require(!settings.asymmetric || traits.defaults.settings.asymmetric, "a scheme" + within);
    require(!settings.grouping || traits.defaults.settings.grouping, "a group size" + within);
  };
  check(recipe.settings, "");
  for (const Rule& rule : recipe.rules.all()) {
    if (rule.settings) check(*rule.settings, " in a rule");
  }
  require(!recipe.pure || traits.has_presets, "--pure");
  require(!recipe.importance || traits.has_presets, "--imatrix");
  require(!recipe.max_size || traits.has_presets, "--max-size");
}

}  // namespace tbq
