// What the files in a checkpoint's folder are.
#pragma once

#include "formats/checkpoint/checkpoint.hpp"

namespace tbq::checkpoint {

// Whether a folder with these entries is meant as a checkpoint, even a broken one.
bool holds_weights(const Listing& entries);
// That, or what is left of one.
std::optional<Sighting> sight(const fs::path& folder, const Listing& entries);

struct FolderSurvey {
  std::vector<SourceFile> safetensors;
  std::vector<SourceFile> companions;  // In subfolders too.
  std::optional<SourceFile> config_file;
  std::optional<SourceFile> shard_index;
  JsonDocument config;
  std::vector<Stamp> folders;
  std::vector<std::string> left_out;
  bool has_pickled_weights = false;
  bool has_sentence_modules = false;

  std::vector<SourceFile> all() const;
};

// Reads the settings that say which files belong, but no weights.
FolderSurvey survey_folder(const fs::path& folder, ExtraFiles extra);

}  // namespace tbq::checkpoint
