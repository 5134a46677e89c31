#include "base/json.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/cancel.hpp"
#include "base/text.hpp"

namespace tbq {
namespace {

constexpr std::string_view kMark("\0number ", 8);

bool is_odd_number(const std::string& word) {
  static const RE2 kOdd(R"(NaN|-?Infinity|-?[1-9]\d{18,})");
  int64_t negative = 0;
  return RE2::FullMatch(word, kOdd) && !parse_unsigned(word) &&
         !RE2::FullMatch(word, "(.*)", &negative);
}

std::string mark_odd_numbers(std::string json) {
  static const RE2 kSuspect(R"(NaN|Infinity|\d{19})", RE2::Latin1);
  static const RE2 kToken(R"re((?s)"(?:[^"\\]|\\.)*"|[-+.\w]+(?:\s*:)?|[^-+.\w"]+)re", RE2::Latin1);
  if (!RE2::PartialMatch(json, kSuspect)) return json;
  std::string marked;
  re2::StringPiece rest(json);
  for (const char* start = rest.data(); RE2::Consume(&rest, kToken); start = rest.data()) {
    throw_if_cancelled();
    const std::string token(start, rest.data());
    marked += is_odd_number(token) ? Json(std::string(kMark) + token).dump() : token;
  }
  return marked.append(rest.data(), rest.size());
}

std::string unmark_odd_numbers(std::string json) {
  static const RE2 kMarked(R"re((^|[^\\])"\\u0000number (NaN|-?Infinity|-?[1-9]\d*)"([^:]|$))re");
  // Neighbours in a list share the comma between them, so they take two rounds.
  while (json.contains("\\u0000") && RE2::GlobalReplace(&json, kMarked, R"(\1\2\3)") > 0) {
  }
  return json;
}

// The library's own builder neither bounds the depth nor notices repeated keys, and its
// callback parser takes quadratic time.
class Builder final : public Json::json_sax_t {
 public:
  Builder(const std::string& text, Json& root, RepeatedKeys repeated)
      : text_(text), slot_(&root), repeated_(repeated) {}

  const std::string& problem() const { return problem_; }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::value_t::object); }
  bool start_array(size_t /*size*/) override { return open(Json::value_t::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    const auto [entry, is_new] = open_.back()->get_ref<Json::object_t&>().try_emplace(name);
    slot_ = &entry->second;
    if (!is_new && repeated_ == RepeatedKeys::Refuse) problem_ = "repeats " + in_quotes(name);
    return problem_.empty();
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    problem_ = fmt::format("is not valid UTF-8 JSON at its byte {}: truncated or damaged",
                           unmark_odd_numbers(text_.substr(0, position)).size());
    return false;
  }

 private:
  bool add(Json value) {
    if (++values_ % 4096 == 0) throw_if_cancelled();
    if (!open_.empty() && open_.back()->is_array()) slot_ = &open_.back()->emplace_back();
    *slot_ = std::move(value);
    return true;
  }

  bool open(Json::value_t kind) {
    if (open_.size() == kDeepestIndex) {
      problem_ = fmt::format("nests deeper than the limit of {} levels", kDeepestIndex);
      return false;
    }
    add(kind);
    open_.push_back(slot_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  const std::string& text_;
  Json* slot_;
  RepeatedKeys repeated_;
  std::vector<Json*> open_;
  size_t values_ = 0;
  std::string problem_;
};

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
void dismantle(Json& value) {
  if (!value.is_structured()) return;
  for (Json& part : value) dismantle(part);
  value.clear();
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): iterating a container cannot throw.
JsonDocument::~JsonDocument() { dismantle(root); }

void require_index_size(const fs::path& file, std::string_view what, uint64_t size) {
  if (size <= kLargestIndex) return;
  fail(file, fmt::format("{} takes {} bytes, past the limit of 100 MB", what, size),
       "split the model, or copy it again if it is damaged");
}

JsonDocument parse_object(std::string text, const fs::path& file, std::string_view what,
                          RepeatedKeys repeated) {
  text = mark_odd_numbers(std::move(text));
  JsonDocument document;
  Builder builder(text, document.root, repeated);
  if (!Json::sax_parse(text, &builder)) {
    fail_damaged(file, fmt::format("{} {}", what, builder.problem()));
  }
  if (!document.root.is_object()) fail_damaged(file, fmt::format("{} is not a JSON object", what));
  return document;
}

std::string json_text(const Json& value, int indent) {
  return unmark_odd_numbers(value.dump(indent));
}

std::string json_string(std::string_view text) {
  const bool is_plain = std::ranges::all_of(text, [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  });
  return is_plain ? fmt::format("\"{}\"", text) : Json(text).dump();
}

bool is_text(const Json& value) {
  return value.is_string() && !value.get_ref<const std::string&>().starts_with(kMark);
}

const Json& member(const Json& object, std::string_view key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found == object.end() ? kAbsent : *found;
}

std::string text_or_empty(const Json& object, std::string_view key) {
  const Json& value = member(object, key);
  return is_text(value) ? value.get<std::string>() : "";
}

}  // namespace tbq
