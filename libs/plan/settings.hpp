// What the user asked for, and its spelling on the command line.
#pragma once

#include <optional>
#include <string_view>

#include "base/numbers.hpp"

namespace tbq {

struct Grouping {
  enum class Kind : uint8_t { Default, Size, Row, Tensor, RowOrTensor };
  Kind kind = Kind::Default;
  uint32_t size = 0;
};

inline constexpr uint32_t kDefaultGroupSize = 128;

// Any part may be left open, for the recipe or the container's default to fill.
struct Settings {
  std::optional<unsigned> bits;
  std::optional<bool> asymmetric;
  std::optional<Grouping> grouping;
  std::optional<Method> method;

  Settings or_else(const Settings& fallback) const;
};

// Each throws a usage error that lists what is accepted.
unsigned parse_dtype(std::string_view text);
bool parse_scheme(std::string_view text);
Grouping parse_grouping(std::string_view text);
Method parse_method(std::string_view text);

}  // namespace tbq
