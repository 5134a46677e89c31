// Decides what happens to each tensor, by the recipe and a format's policy.
#pragma once

#include "plan/policy.hpp"
#include "plan/recipe.hpp"

namespace tbq {

// Which of a recipe's rules have applied to a tensor, in any number of models.
class RuleUse {
 public:
  explicit RuleUse(const Rules& rules) : rules_(rules), applied_(rules.all().size()) {}

  // Returns the rule that decides, or null.
  const Rule* note(const Tensor& tensor, const Policy& policy);
  bool has_applied(size_t rule) const { return applied_[rule]; }
  bool is_complete() const { return count_ == applied_.size(); }
  // A rule that never applied is nearly always a typo.
  void require_complete(const fs::path& source) const;

 private:
  const Rules& rules_;
  std::vector<bool> applied_;
  size_t count_ = 0;
};

// The plan's tensors come with the codecs that they have if they are kept.
RuleUse assign_codecs(Plan& plan, const Policy& policy, const Recipe& recipe,
                      const Defaults& defaults);

}  // namespace tbq
