// JSON from files that nobody has vouched for.
//
// Python writes numbers that the library refuses or rounds: NaN, Infinity, and integers beyond 64
// bits. They are held as marked strings, and json_text() gives them back as they came.
#pragma once

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace tbq {

using Json = nlohmann::json;

inline constexpr uint64_t kLargestIndex = 100'000'000;  // As in safetensors.
inline constexpr size_t kDeepestIndex = 64;

// A value that may be large. The library allocates to destroy one, and so would end the process
// just when memory has run out.
struct JsonDocument {
  JsonDocument() = default;
  JsonDocument(JsonDocument&&) = default;
  JsonDocument& operator=(JsonDocument&&) = default;
  ~JsonDocument();  // NOLINT(bugprone-exception-escape): emptying a container does not throw.

  Json root = Json::object();
};

enum class RepeatedKeys : bool { Refuse, TakeLast };

// `what` names the text in messages: "the index", "the header".
void require_index_size(const fs::path& file, std::string_view what, uint64_t size);
JsonDocument parse_object(std::string text, const fs::path& file, std::string_view what,
                          RepeatedKeys repeated = RepeatedKeys::Refuse);

std::string json_text(const Json& value, int indent = -1);

// In quotes. Quick for text that needs no escape.
std::string json_string(std::string_view text);

// A string in the file, which a marked number is not.
bool is_text(const Json& value);
// Each of these tolerates a missing key, and a parent that is no object.
const Json& member(const Json& object, std::string_view key);
std::string text_or_empty(const Json& object, std::string_view key);

}  // namespace tbq
