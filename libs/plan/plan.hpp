// From an index and a recipe to every tensor's fate and place. Reads no weights.
#pragma once

#include "formats/container.hpp"
#include "plan/policy.hpp"
#include "plan/recipe.hpp"

namespace tbq {

struct Fate {
  std::string reason;
  Method method = Method::MinMax;
};

struct Totals {
  uint64_t converted_tensors = 0;  // Quantized, or decoded by a dequantization.
  uint64_t kept_tensors = 0;
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  uint64_t weights = 0;
  uint64_t weight_bytes = 0;  // In the output, with scales and zero-points.
  uint64_t kept_bytes = 0;    // Their part that is not quantized.

  Totals& operator+=(const Totals& other);
  double bits_per_weight() const { return 8 * ratio(weight_bytes, weights); }
};

struct Plan {
  std::vector<Fate> fates;  // One for each tensor, like layout.tensors.
  Layout layout;
  Notes notes;
  Totals totals;
};

Plan plan_quantization(const Container& source, const Recipe& recipe);
Plan plan_dequantization(const Container& source);

// Drops the rules that apply to some tensor of the model.
void drop_matching_rules(std::vector<Rule>& rules, const Model& model);
// Throws if any rule is left, since that is nearly always a typo.
void require_no_idle_rules(const std::vector<Rule>& idle, const fs::path& source);

}  // namespace tbq
