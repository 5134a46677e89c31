#pragma once

#include "model/model.hpp"
#include "model/token_text.hpp"
#include "plan/rules.hpp"

namespace tbq {

// How much an error costs in each column of each tensor, as measured on some text.
struct Importance {
  fs::path path;
  Stamp stamp;
  uint64_t hash = 0;
  std::map<std::string, std::vector<float>> entries;  // Positive, and about 1 on average.
};

// A format's.
struct Defaults {
  Settings settings;                      // What is open here, a recipe may not set.
  std::map<std::string, Method> methods;  // For types that have a default of their own.
};

struct Recipe {
  Settings settings;
  Rules rules;  // The first that matches wins.
  bool pure = false;
  std::shared_ptr<const Importance> importance;

  TextChoice calibration = {nullptr, kDefaultCalibrationTokens};
  std::optional<uint64_t> max_size;

  bool is_calibrated() const { return settings.method == Method::Calibrated; }
  // If so, one model keeps all threads busy outside the flow graph.
  bool measures_first() const { return is_calibrated() || max_size; }

  // What is empty stays open, and no file is read. Throws a usage error.
  static Recipe parse(const RecipeText& text, std::span<const std::string> known_dtypes);

  // The rule's settings, then the recipe's, then the format's `defaults`.
  Settings completed(const Defaults& defaults, const Settings& rule = {}) const;
  RecipeText text(const Defaults& defaults) const;
};

}  // namespace tbq
