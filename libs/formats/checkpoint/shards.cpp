#include "formats/checkpoint/shards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "formats/checkpoint/companions.hpp"
#include "io/input_file.hpp"

namespace tbq::checkpoint {
namespace {

Shards single(const fs::path& folder, const std::string& name) {
  const InputFile file(folder / name);
  return {{{file.path(), name, file.stamp()}}, false, {}};
}

Shards read_shard_index(const fs::path& path, const FolderSurvey& survey) {
  Shards shards = {{}, true, read_json_file(path)};
  Json& weight_map = shards.index.root["weight_map"];
  if (!weight_map.is_object() || weight_map.empty()) fail_damaged(path, "it has no \"weight_map\"");
  std::set<std::string> names;
  for (Json& value : weight_map) {
    if (is_text(value) && names.contains(value.get_ref<const std::string&>())) continue;
    const fs::path name =
        fs::path(is_text(value) ? value.get<std::string>() : "").lexically_normal();
    if (name.has_parent_path() || name.extension() != ".safetensors") {
      fail(path,
           fmt::format("the shard name {} leads outside the folder or to no safetensors file",
                       in_quotes(name.native())),
           "shards must lie directly in the checkpoint's folder");
    }
    value = *names.insert(name).first;
  }
  for (const SourceFile& file : survey.safetensors) {
    if (names.erase(file.name) > 0) shards.files.push_back(file);
  }
  if (!names.empty()) {
    fail(path, fmt::format("the shard {} is missing", in_quotes(*names.begin())),
         "download or copy it into this folder");
  }
  return shards;
}

bool is_numbered_shard(const std::string& name) { return name.contains("-of-0"); }

}  // namespace

Shards choose_shards(const fs::path& folder, const FolderSurvey& survey, std::string named_file) {
  const auto has = [](const std::vector<SourceFile>& files, const std::string& name) {
    return std::ranges::contains(files, name, &SourceFile::name);
  };
  std::string name = std::move(named_file);
  const std::string configured = text_or_empty(survey.config.root, kWeightsFileKey);
  if (name.empty() && configured.empty() && has(survey.safetensors, kWeightsName)) {
    name = kWeightsName;
  }
  if (name.empty() && has(survey.safetensors, configured)) return single(folder, configured);
  if (name.empty() && !configured.empty() &&
      !(survey.shard_index && survey.shard_index->name == configured)) {
    // Outputs of version 0.1.0 kept the key, though their weights had another name.
    if (has(survey.safetensors, kWeightsName)) return single(folder, kWeightsName);
    fail(folder / kConfigName,
         fmt::format("its \"{}\" names {}, which is not in this folder", kWeightsFileKey,
                     in_quotes(configured)),
         "put that file here, or correct the name");
  }
  if (survey.shard_index && name != kWeightsName) {
    Shards shards = read_shard_index(survey.shard_index->path, survey);
    if (name.empty() || has(shards.files, name)) return shards;
  }
  if (name.empty() && survey.safetensors.empty()) {
    if (survey.has_pickled_weights) {
      fail(folder,
           "the weights are only there as a pickle (pytorch_model.bin), which is unsafe to read",
           "save them as safetensors with save_pretrained()");
    }
    fail(folder, fmt::format("no checkpoint here: {} is missing", kWeightsName),
         "name a checkpoint's folder, or use 'tb-quant batch' for a folder of models");
  }
  if (is_numbered_shard(name.empty() ? survey.safetensors.front().name : name) &&
      !survey.shard_index) {
    fail(folder, fmt::format("there are shards, but {} is missing", kShardIndexName),
         "download or copy it into this folder");
  }
  if (name.empty() && survey.safetensors.size() > 1) {
    fail(folder, fmt::format("there are several safetensors files, and none is {}", kWeightsName),
         "name the one to convert");
  }
  return single(folder, name.empty() ? survey.safetensors.front().name : name);
}

}  // namespace tbq::checkpoint
