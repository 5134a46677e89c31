#pragma once

#include <vector>

#include "io/stamp.hpp"

namespace tbq {

// How many tokens go through a layer together. No sequence is longer.
inline constexpr size_t kBatchTokens = 4096;

// Sequences of token ids, end to end.
struct TokenText {
  std::vector<uint32_t> ids;
  std::vector<size_t> lengths;
};

struct TokenFile {
  fs::path path;
  Stamp stamp;
  uint64_t hash = 0;
  TokenText text;
};

// Where a model's text comes from.
struct TextChoice {
  std::shared_ptr<const TokenFile> file;  // Null if the model is to write its own.
  uint64_t tokens = 0;                    // A file may have fewer.
  uint64_t seed = 0;
};

}  // namespace tbq
