// A tokenizer's tokens, and how it cuts text into them.
#pragma once

#include "base/json.hpp"
#include "plan/plan.hpp"

namespace tbq::gguf {

enum class TokenType : int32_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

struct Vocabulary {
  explicit Vocabulary(size_t rows)
      : tokens(rows), types(rows, TokenType::Unused), scores(rows, -1e9F) {}

  // One for each row of the embedding; a row without a token has no text.
  std::vector<std::string> tokens;
  std::vector<TokenType> types;
  std::vector<float> scores;
  std::vector<std::string> merges;

  // llama.cpp's names. The model "llama" merges by scores, and the others by their list.
  std::string model;
  std::string splitter = "default";
  bool adds_space = false;

  void put(const fs::path& file, const Json& id, std::string token, TokenType type);
};

// Each throws for a tokenizer that llama.cpp would not imitate.

// `by_merges` asks for Gemma 4's model, if the tokenizer is not byte-level.
void read_tokenizer_json(const fs::path& file, const Json& tokenizer, bool by_merges,
                         Vocabulary& vocabulary, Notes& notes);
void read_sentencepiece(const fs::path& file, Vocabulary& vocabulary);

// The steps of a "Sequence", or else the step itself. `list` is the key of a sequence's steps.
std::vector<Json> steps_of(const Json& step, std::string_view list);
[[noreturn]] void fail_tokenizer(const fs::path& file, std::string_view what);

}  // namespace tbq::gguf
