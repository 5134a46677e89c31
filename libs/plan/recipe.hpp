#pragma once

#include "model/recipe_text.hpp"
#include "plan/rules.hpp"

namespace tbq {

struct Recipe {
  Settings settings;
  Rules rules;  // The first that matches wins.

  // What is empty stays open. Throws a usage error.
  static Recipe parse(const RecipeText& text, std::span<const std::string> known_dtypes);

  // The rule's settings, then the recipe's, then the format's `defaults`.
  Settings completed(const Settings& defaults, const Settings& rule = {}) const;
  RecipeText text(const Settings& defaults) const;
};

}  // namespace tbq
