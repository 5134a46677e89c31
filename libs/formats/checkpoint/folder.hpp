// What the files in a checkpoint's folder are, judged by name.
#pragma once

#include <span>

#include "formats/model.hpp"

namespace tbq {

inline constexpr const char* kConfigName = "config.json";
inline constexpr const char* kWeightsName = "model.safetensors";
inline constexpr const char* kShardIndexName = "model.safetensors.index.json";

// Where a batch keeps its records. A folder that has one is an output, never a side folder.
inline constexpr const char* kRecordFolderName = ".tb-quant";

// Whether a folder with these entries is meant as a checkpoint, even a broken one.
bool looks_like_checkpoint(std::span<const fs::directory_entry> entries);
// The same for a folder that may not exist. One without a config.json is not even listed.
bool is_checkpoint_folder(const fs::path& folder);

struct FolderSurvey {
  std::vector<SourceFile> safetensors;
  std::vector<SourceFile> side_files;  // Tokenizer, licence and so on; in subfolders too.
  std::optional<SourceFile> config;
  std::optional<SourceFile> shard_index;
  std::vector<std::string> left_out;  // Other weights and their folders, logs, broken links.
  bool has_pickled_weights = false;

  std::vector<SourceFile> all() const;
};

FolderSurvey survey_folder(const fs::path& folder);

// The files that tb-quant wrote into a checkpoint and that are now missing or different.
std::vector<std::string> altered_files(const Model& model);

}  // namespace tbq
