#pragma once

#include <memory>
#include <string>

#include "plan/settings.hpp"

namespace re2 {
class RE2;
}

namespace tbq {

// REGEX=SPEC: other settings for the tensors in whose name the pattern is found.
class Rule {
 public:
  // Throws a usage error.
  explicit Rule(std::string text);

  const std::string& text() const { return text_; }
  bool matches(const std::string& tensor_name) const;
  // Nothing for "keep".
  const std::optional<Settings>& settings() const { return settings_; }

 private:
  std::string text_;
  std::shared_ptr<const re2::RE2> pattern_;
  std::optional<Settings> settings_;
};

}  // namespace tbq
