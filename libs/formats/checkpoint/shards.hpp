// Which safetensors files make up a checkpoint.
#pragma once

#include <map>

#include "formats/checkpoint/folder.hpp"
#include "formats/json.hpp"

namespace tbq {

struct Shards {
  std::vector<SourceFile> files;
  bool indexed = false;
  std::map<std::string, std::string> file_of_tensor;  // As the shard index has it.
};

// Chooses as transformers does, unless the user named a file that the shard index does not list.
Shards choose_shards(const fs::path& folder, const FolderSurvey& survey,
                     const std::string& named_file);

// A whole JSON file.
Json read_json_file(const fs::path& path);

}  // namespace tbq
