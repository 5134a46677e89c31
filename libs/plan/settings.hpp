// What the user asked for, and its spelling on the command line.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/numbers.hpp"

namespace tbq {

struct Grouping {
  enum class Kind : uint8_t { Auto, Size, Row, Tensor, RowOrTensor };
  Kind kind = Kind::Auto;
  uint32_t size = 0;
};

inline constexpr uint32_t kDefaultGroupSize = 128;
inline constexpr uint64_t kDefaultCalibrationTokens = 65536;
inline constexpr uint64_t kFewestCalibrationTokens = 1024;
inline constexpr uint64_t kMostCalibrationTokens = 1 << 24;

// Any part may be left open, for the recipe or the format's default to fill.
struct Settings {
  std::optional<std::string> dtype;  // In lower case.
  std::optional<bool> asymmetric;
  std::optional<Grouping> grouping;
  std::optional<Method> method;

  Settings or_else(const Settings& fallback) const;

  // For int4 and int8, once nothing is open.
  unsigned bits() const { return dtype == "int4" ? 4 : 8; }
  // Never RowOrTensor.
  Grouping::Kind grouping_kind() const;
};

// Each throws a usage error that lists what is accepted.
std::string parse_dtype(std::string_view text, std::span<const std::string> known);
bool parse_scheme(std::string_view text);
Grouping parse_grouping(std::string_view text);
Method parse_method(std::string_view text);
uint64_t parse_calibration_tokens(std::string_view text);
uint64_t parse_seed(std::string_view text);
uint64_t parse_max_size(std::string_view text);

std::string spelled(Grouping grouping);
std::string spelled(Method method);

}  // namespace tbq
