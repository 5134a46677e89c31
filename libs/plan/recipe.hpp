#pragma once

#include <vector>

#include "formats/model.hpp"
#include "plan/rule.hpp"

namespace tbq {

struct Recipe {
  Settings settings;
  std::vector<Rule> rules;  // The first that matches wins.

  // What is empty takes the container's default. Throws a usage error.
  static Recipe parse(const RecipeRecord& text);

  // With the defaults for this format filled in.
  Settings settings_for(Format format) const;
  RecipeRecord record_for(Format format) const;
};

// Whether any tensor of a file with this record may have been made by the mse method.
bool may_have_searched(const RecipeRecord& record);

}  // namespace tbq
