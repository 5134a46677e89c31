#include "plan/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tbq {
namespace {

constexpr size_t kLongestRule = 4096;
constexpr const char* kTooMany = "the rules are too many or too intricate; merge or simplify them";

template <class T>
void set_once(std::optional<T>& setting, T value, const std::string& option) {
  if (setting) fail_usage(in_quotes(option) + " repeats a setting; give each once");
  setting = value;
}

void apply_option(Settings& settings, const std::string& option) {
  static const RE2 kGroup(R"(group(?:[-_]size)? *= *(.*))");
  static const RE2 kScheme(R"((?:scheme *= *)?(a?symmetric))");
  static const RE2 kMethod(R"((?:method *= *)?(minmax|mse))");
  std::string value;
  if (RE2::FullMatch(option, kGroup, &value)) {
    set_once(settings.grouping, parse_grouping(value), option);
  } else if (RE2::FullMatch(option, kScheme, &value)) {
    set_once(settings.asymmetric, parse_scheme(value), option);
  } else if (RE2::FullMatch(option, kMethod, &value)) {
    set_once(settings.method, parse_method(value), option);
  } else {
    fail_usage(in_quotes(option) +
               " is not a setting; use group=N|row|tensor, symmetric, asymmetric, minmax or mse");
  }
}

std::optional<Settings> parse_spec(const std::string& type, const std::string& options) {
  if (type == "keep") {
    if (!options.empty()) fail_usage("'keep' takes no settings");
    return std::nullopt;
  }
  Settings settings = {type};
  std::istringstream list(options);
  list.ignore();  // The first comma.
  for (std::string option; std::getline(list >> std::ws, option, ',');) {
    apply_option(settings, option.erase(option.find_last_not_of(' ') + 1));
  }
  return settings;
}

// A set has no slower engine to fall back on, so its automaton needs room. It takes only what the
// names that it sees require.
RE2::Options set_options() {
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(int64_t{256} << 20);
  return options;
}

}  // namespace

struct Rules::Patterns {
  RE2::Set set{set_options(), RE2::UNANCHORED};
};

Rules::Rules(std::span<const std::string> texts, std::span<const std::string> known_dtypes) {
  if (texts.empty()) return;
  // Both sides may hold '=', so the split is at the last one that a type follows.
  const RE2 parts(fmt::format("(.+)= *((?i:keep|{})) *(,.*)?", fmt::join(known_dtypes, "|")));
  const auto patterns = std::make_shared<Patterns>();
  for (const std::string& text : texts) {
    try {
      if (text.size() > kLongestRule) {
        fail_usage(fmt::format("it is past the limit of {} bytes", kLongestRule));
      }
      if (printable(text) != text) fail_usage("it holds control characters or is not UTF-8");
      std::string pattern;
      std::string type;
      std::string options;
      if (!RE2::FullMatch(text, parts, &pattern, &type, &options)) {
        fail_usage(
            fmt::format("write REGEX=keep or REGEX=TYPE, with any settings after commas; "
                        "the types are {}",
                        fmt::join(known_dtypes, ", ")));
      }
      rules_.push_back({text, parse_spec(lower_case(type), lower_case(options))});
      if (std::string error; patterns->set.Add(pattern, &error) < 0) {
        fail_usage("its pattern is not in RE2's syntax: " + error);
      }
    } catch (const Error& error) {
      fail_usage(fmt::format("rule {}: {}", in_quotes(text), error.what()));
    }
  }
  if (!patterns->set.Compile()) fail_usage(kTooMany);
  patterns_ = patterns;
}

std::vector<int> Rules::matching(const std::string& tensor_name) const {
  std::vector<int> found;
  RE2::Set::ErrorInfo error{};
  if (patterns_) patterns_->set.Match(tensor_name, &found, &error);
  if (error.kind != RE2::Set::kNoError) fail_usage(kTooMany);
  std::ranges::sort(found);
  return found;
}

}  // namespace tbq
