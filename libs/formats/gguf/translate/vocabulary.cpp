// Reads tokenizer.json. llama.cpp has its splitters built in, so each must be matched exactly.
#include "formats/gguf/translate/vocabulary.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.hpp"

namespace tbq::gguf {
namespace {

constexpr const char* kSpaceMark = "\u2581";

struct Splitter {
  const char* name;
  std::string pattern;
  bool takes_whole_words = false;  // Without merging, if the vocabulary has them.
};

std::vector<Splitter> splitters() {
  const std::string endings = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const auto plain = [&](const char* digits) {
    return endings + '|' + lead + R"(\p{L}+|)" + digits + R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)" + spaces;
  };
  const auto by_case = [&](const std::string& ending, const char* digits) {
    const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
    const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
    return lead + upper + '*' + lower + '+' + ending + '|' + lead + upper + '+' + lower + '*' +
           ending + '|' + digits + R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*)" + spaces;
  };
  return {{"llama-bpe", plain(R"(\p{N}{1,3})"), true},
          {"dbrx", plain(R"(\p{N}{1,3})")},
          {"qwen2", plain(R"(\p{N})")},
          {"qwen35",
           endings + '|' + lead + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + spaces},
          {"tekken", by_case("", R"(\p{N})"), true},
          {"gpt-4o", by_case(endings + '?', R"(\p{N}{1,3})")}};
}

bool is(const Json& step, const char* type) { return member(step, "type") == type; }

// Empty for an unknown one.
std::string splitter_of(const std::vector<Json>& steps, bool takes_whole_words) {
  const Json& first = steps.front();
  const Json& last = steps.back();
  if (steps.size() > 2 || !is(last, "ByteLevel") || member(last, "add_prefix_space") != false) {
    return "";
  }
  if (member(last, "use_regex") != false) {
    if (takes_whole_words) return "";
    if (steps.size() == 1) return "gpt-2";
    return is(first, "Digits") && member(first, "individual_digits") == true ? "smollm" : "";
  }
  // The patterns leave nothing between their matches, so these two come to the same.
  if (!is(first, "Split") ||
      member(first, "behavior") != (member(first, "invert") == true ? "Removed" : "Isolated")) {
    return "";
  }
  for (const Splitter& known : splitters()) {
    if (member(member(first, "pattern"), "Regex") == known.pattern &&
        known.takes_whole_words == takes_whole_words) {
      return known.name;
    }
  }
  return "";
}

void describe_byte_level(const fs::path& file, const Json& tokenizer, Vocabulary& vocabulary,
                         Notes& notes) {
  vocabulary.model = "gpt2";
  vocabulary.splitter = splitter_of(steps_of(member(tokenizer, "pre_tokenizer"), "pretokenizers"),
                                    member(member(tokenizer, "model"), "ignore_merges") == true);
  if (vocabulary.splitter.empty()) {
    fail_tokenizer(file, "its \"pre_tokenizer\" is of no known kind");
  }
  for (const Json& step : steps_of(member(tokenizer, "normalizer"), "normalizers")) {
    if (!is(step, "NFC")) fail_tokenizer(file, "it has a \"normalizer\"");
    notes["llama.cpp does not compose accents as this tokenizer does, so give it text in NFC"] =
        Severity::Info;
  }
}

// SentencePiece's way, in any of the spellings that the tokenizers library has had for it.
void describe_marked_spaces(const fs::path& file, const Json& tokenizer, Vocabulary& vocabulary) {
  std::vector<Json> steps = steps_of(member(tokenizer, "normalizer"), "normalizers");
  for (Json& step : steps_of(member(tokenizer, "pre_tokenizer"), "pretokenizers")) {
    steps.push_back(std::move(step));
  }
  bool marks = false;
  for (const Json& step : steps) {
    const bool seeks_space = member(member(step, "pattern"), "String") == " ";
    if (is(step, "Prepend") && member(step, "prepend") == kSpaceMark) {
      vocabulary.adds_space = true;
    } else if (is(step, "Replace") && seeks_space && member(step, "content") == kSpaceMark) {
      marks = true;
    } else if (is(step, "Metaspace") && member(step, "replacement") == kSpaceMark &&
               member(step, "split") == false) {
      marks = true;
      vocabulary.adds_space |= member(step, "prepend_scheme") != "never";
    } else if (!(is(step, "Split") && seeks_space && marks)) {  // That one finds no space left.
      fail_tokenizer(file, fmt::format("its step {} is of no known kind",
                                       in_quotes(text_or_empty(step, "type"))));
    }
  }
  if (!marks || member(member(tokenizer, "model"), "byte_fallback") != true) {
    fail_tokenizer(file, "it is neither byte-level nor like SentencePiece with tokens for bytes");
  }
}

std::pair<std::string, std::string> halves_of(const fs::path& file, const Json& merge) {
  if (merge.is_array() && merge.size() == 2 && is_text(merge[0]) && is_text(merge[1])) {
    return {merge[0], merge[1]};
  }
  const std::string text = is_text(merge) ? merge : "";
  const size_t space = text.find(' ');
  if (space == std::string::npos) fail_damaged(file, "one of its merges is not a pair");
  return {text.substr(0, space), text.substr(space + 1)};
}

}  // namespace

void Vocabulary::put(const fs::path& file, const Json& id, std::string token, TokenType type) {
  if (!id.is_number_unsigned() || id >= tokens.size()) {
    fail(file,
         fmt::format("the token {} has no row among the model's {}", in_quotes(token),
                     tokens.size()),
         "use the tokenizer that belongs to these weights");
  }
  tokens[id.get<size_t>()] = std::move(token);
  types[id.get<size_t>()] = type;
}

void read_tokenizer_json(const fs::path& file, const Json& tokenizer, bool by_merges,
                         Vocabulary& vocabulary, Notes& notes) {
  const Json& model = member(tokenizer, "model");
  const Json& ids = member(model, "vocab");
  if (!ids.is_object() || !member(model, "merges").is_array() || member(model, "dropout") > 0 ||
      !text_or_empty(model, "continuing_subword_prefix").empty() ||
      !text_or_empty(model, "end_of_word_suffix").empty()) {
    fail_tokenizer(file, "its model is not plain BPE");
  }
  const bool has_byte_tokens =
      std::ranges::none_of(steps_of(member(tokenizer, "pre_tokenizer"), "pretokenizers"),
                           [](const Json& step) { return is(step, "ByteLevel"); });
  if (has_byte_tokens) {
    vocabulary.model = by_merges ? "gemma4" : "llama";
    describe_marked_spaces(file, tokenizer, vocabulary);
    if (by_merges && vocabulary.adds_space) {
      fail_tokenizer(file, "it puts a space before each text");
    }
  } else {
    describe_byte_level(file, tokenizer, vocabulary, notes);
  }

  static const RE2 kByte("<0x[0-9A-F]{2}>");
  for (const auto& [token, id] : ids.items()) {
    vocabulary.put(
        file, id, token,
        has_byte_tokens && RE2::FullMatch(token, kByte) ? TokenType::Byte : TokenType::Normal);
  }
  if (has_byte_tokens && std::ranges::count(vocabulary.types, TokenType::Byte) < 255) {
    fail_tokenizer(file, "it lacks tokens for some bytes");
  }
  float score = 0;
  for (const Json& merge : member(model, "merges")) {
    const auto [left, right] = halves_of(file, merge);
    if (vocabulary.model != "llama") {
      // Text has no space left by the time it is merged.
      if (!(left + right).contains(' ')) {
        vocabulary.merges.emplace_back(left).append(" ").append(right);
      }
    } else if (const Json& id = member(ids, left + right); !id.is_null()) {
      float& best = vocabulary.scores[id.get<size_t>()];
      best = std::max(best, --score);
    }
  }
}

std::vector<Json> steps_of(const Json& step, std::string_view list) {
  if (step.is_null()) return {};
  return member(step, list).is_array() ? member(step, list).get<std::vector<Json>>()
                                       : std::vector<Json>(1, step);
}

void fail_tokenizer(const fs::path& file, std::string_view what) {
  fail(file, fmt::format("llama.cpp would cut text into other tokens: {}", what),
       "use the tokenizer's original files, or quantize the model to a checkpoint");
}

}  // namespace tbq::gguf
