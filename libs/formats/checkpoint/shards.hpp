// Which safetensors files make up a checkpoint.
#pragma once

#include "formats/checkpoint/folder.hpp"

namespace tbq::checkpoint {

struct Shards {
  std::vector<SourceFile> files;
  bool indexed = false;
  JsonDocument index;
};

// Chooses as transformers does, unless the user named a file that the shard index does not list.
Shards choose_shards(const fs::path& folder, const FolderSurvey& survey, std::string named_file);

}  // namespace tbq::checkpoint
