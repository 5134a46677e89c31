// REGEX=SPEC: other settings for the tensors in whose name the pattern is found.
#pragma once

#include <memory>
#include <vector>

#include "plan/settings.hpp"

namespace tbq {

struct Rule {
  std::string text;
  std::optional<Settings> settings;  // Nothing for "keep".
};

class Rules {
 public:
  Rules() = default;
  // Throws a usage error.
  Rules(std::span<const std::string> texts, std::span<const std::string> known_dtypes);

  const std::vector<Rule>& all() const { return rules_; }
  // Indexes into all(), rising. The time does not grow with the rules that do not match.
  std::vector<int> matching(const std::string& tensor_name) const;

 private:
  struct Patterns;

  std::vector<Rule> rules_;
  std::shared_ptr<const Patterns> patterns_;
};

}  // namespace tbq
