#include "plan/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tbq {
namespace {

const std::array<std::string, 2> kSchemes = {"symmetric", "asymmetric"};
// In the order of Method.
const std::array<std::string, 3> kMethods = {"minmax", "mse", "calibrated"};

size_t index_among(std::span<const std::string> words, std::string_view text, const char* kind) {
  const auto found = std::ranges::find(words, lower_case(text));
  if (found != words.end()) return static_cast<size_t>(found - words.begin());
  fail_usage(fmt::format("{} is not {}; use {} or {}", in_quotes(text), kind,
                         fmt::join(words.first(words.size() - 1), ", "), words.back()));
}

}  // namespace

Settings Settings::or_else(const Settings& fallback) const {
  return {dtype ? dtype : fallback.dtype, asymmetric ? asymmetric : fallback.asymmetric,
          grouping ? grouping : fallback.grouping, method ? method : fallback.method};
}

Grouping::Kind Settings::grouping_kind() const {
  if (grouping->kind != Grouping::Kind::RowOrTensor) return grouping->kind;
  return bits() == 4 ? Grouping::Kind::Tensor : Grouping::Kind::Row;
}

std::string parse_dtype(std::string_view text, std::span<const std::string> known) {
  return known[index_among(known, text, "a type that tb-quant writes")];
}

bool parse_scheme(std::string_view text) { return index_among(kSchemes, text, "a scheme") == 1; }

Method parse_method(std::string_view text) {
  return static_cast<Method>(index_among(kMethods, text, "a method"));
}

Grouping parse_grouping(std::string_view text) {
  if (lower_case(text) == "auto") return {};
  if (lower_case(text) == "row") return {Grouping::Kind::Row};
  if (lower_case(text) == "tensor") return {Grouping::Kind::Tensor};
  const std::optional<uint64_t> size = parse_unsigned(text);
  if (!size || *size > UINT32_MAX) {
    fail_usage(in_quotes(text) +
               " is not a group size; use auto, row, tensor or a number from 0 to 4294967295");
  }
  if (*size == 0) return {Grouping::Kind::RowOrTensor};
  return {Grouping::Kind::Size, static_cast<uint32_t>(*size)};
}

uint64_t parse_calibration_tokens(std::string_view text) {
  const uint64_t count = parse_unsigned(text).value_or(0);
  if (count >= kFewestCalibrationTokens && count <= kMostCalibrationTokens) return count;
  fail_usage(fmt::format(
      "{} is {}; give a number from {} to {}", in_quotes(text),
      count > 0 && count < kFewestCalibrationTokens ? "too few tokens" : "no amount of tokens",
      kFewestCalibrationTokens, kMostCalibrationTokens));
}

uint64_t parse_seed(std::string_view text) {
  if (const std::optional<uint64_t> seed = parse_unsigned(text)) return *seed;
  fail_usage(in_quotes(text) + " is not a seed; give a whole number, 0 or more");
}

uint64_t parse_max_size(std::string_view text) {
  if (const uint64_t size = parse_size(text).value_or(0); size > 0) return size;
  fail_usage(in_quotes(text) + " is not a size; write it as in 900M or 4.5GiB");
}

std::string spelled(Grouping grouping) {
  if (grouping.kind == Grouping::Kind::Auto) return "auto";
  if (grouping.kind == Grouping::Kind::Row) return "row";
  return grouping.kind == Grouping::Kind::Tensor ? "tensor" : std::to_string(grouping.size);
}

std::string spelled(Method method) { return kMethods[static_cast<size_t>(method)]; }

}  // namespace tbq
