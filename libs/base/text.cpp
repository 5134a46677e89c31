#include "base/text.hpp"

#include <fmt/format.h>
#include <iconv.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

namespace tbq {
namespace {

bool is_harmless(uint32_t point) {
  const auto within = [point](uint32_t low, uint32_t high) {
    return low <= point && point <= high;
  };
  const bool control = point < 0x20 || within(0x7F, 0x9F);
  const bool redirects = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  const bool invalid = within(0xD800, 0xDFFF) || within(0xFFFE, 0xFFFF) || point > 0x10FFFF;
  return !control && !redirects && !invalid;
}

// The length of the first character if it can be shown as it is, else 0.
size_t harmless_prefix(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return is_harmless(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t point = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    point = point << 6 | static_cast<uint32_t>(next & 0x3F);
  }
  constexpr std::array<uint32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  return point >= kSmallestOfLength[length] && is_harmless(point) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = harmless_prefix(text);
    if (length == 0) shown += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    shown += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

std::string in_quotes(std::string_view name) {
  constexpr size_t kLongest = 200;
  return fmt::format("'{}{}'", printable(name.substr(0, kLongest)),
                     name.size() > kLongest ? "..." : "");
}

std::string as_utf8(std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF")) return text;
  std::string converted(2 * text.size(), '\0');
  char* from = text.data();
  char* to = converted.data();
  size_t from_left = text.size();
  size_t to_left = converted.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  converted.resize(converted.size() - to_left);
  return from_left == 0 ? converted : text;
}

std::string cut_short(std::string text, size_t longest) {
  if (text.size() > longest) text.replace(longest, text.size(), "...");
  return text;
}

std::string human_duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string human_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  while (size >= 1024) {
    size /= 1024;
    ++unit;
  }
  return fmt::format("{:.{}f} {}", size, size < 10 ? 2 : 1, kUnits[unit]);
}

std::optional<uint64_t> parse_size(std::string_view text) {
  static const RE2 kSize(R"( *(\d+\.?\d*|\.\d+) *(?:([kmgtpe])(?:i?b|i)?|b)? *)");
  double number = 0;
  std::string unit;
  if (!RE2::FullMatch(lower_case(text), kSize, &number, &unit)) return std::nullopt;
  const size_t power = unit.empty() ? 0 : std::string_view("kmgtpe").find(unit) + 1;
  const double bytes = std::ldexp(number, static_cast<int>(10 * power));
  return bytes < 0x1p64 ? std::optional(static_cast<uint64_t>(bytes)) : std::nullopt;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string hex16(uint64_t value) { return fmt::format("{:016x}", value); }

std::optional<uint64_t> parse_unsigned(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(value)
                                                                   : std::nullopt;
}

}  // namespace tbq
