// Which files beside the weights belong to a model. A working folder also holds keys, data and
// logs, and an output is what people publish, so this is a list of what to take.
#pragma once

#include <set>

#include "base/json.hpp"
#include "io/input_file.hpp"
#include "io/paths.hpp"

namespace tbq::checkpoint {

inline constexpr const char* kModulesName = "modules.json";

// Throws if it is past the limit of an index.
std::string read_whole(const InputFile& file);
// Repeated keys count as in Python.
JsonDocument read_json_file(const fs::path& path);

// Settings, tokenizer, templates, licence and model card.
bool is_companion(const std::string& file_name);
// In a folder that modules.json names, that includes a small module's own weights.
bool is_module_file(const std::string& file_name);

struct SentenceModule {
  std::string folder;  // Only ever to be compared with a listing.
  std::string type;
};
std::vector<SentenceModule> sentence_modules(const fs::path& folder, const Listing& entries);

// The Python files that the settings name, and those that they import.
std::set<std::string> needed_code(const Json& config, std::span<const SentenceModule> modules,
                                  const Listing& entries);

}  // namespace tbq::checkpoint
