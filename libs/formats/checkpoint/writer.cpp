#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "formats/checkpoint/model_card.hpp"
#include "formats/checkpoint/packed_layer.hpp"
#include "formats/checkpoint/quantization_config.hpp"
#include "formats/record.hpp"

namespace tbq::checkpoint {
namespace {

// Without what describes the source's own files.
Json plain_config(const Folder& model) {
  Json config = model.config.root;
  for (const char* key : kQuantizationKeys) config.erase(key);
  config.erase(kWeightsFileKey);
  return config;
}

Json plain_metadata(const JsonDocument& shard) {
  Json metadata = {{"format", "pt"}};
  for (const auto& [key, value] : shard.root.items()) {
    if (!key.starts_with(kRecordKey)) metadata.emplace(key, value);
  }
  return metadata;
}

void add_companions(const Folder& source, Plan& plan, Json& record) {
  const std::string id = base_model_at(source.path);
  for (const SourceFile& file : source.companion_files()) {
    if (const auto card = plan.recipe ? quantized_card(file, *plan.recipe, id) : std::nullopt) {
      plan.files.push_back({file.name, card->size(), *card});
      record["files"][file.name] = fingerprint(*card);
      continue;
    }
    const auto index = static_cast<uint32_t>(&file - source.files.data());
    plan.files.push_back({.name = file.name, .size = file.stamp.size, .copy_of = index});
    record["files"][printable(file.name)] =
        hex16(plan.is_rehearsal ? 0 : InputFile(file.path).content_hash());
  }
  plan.left_out = source.left_out;
}

// Written as text, since the largest models have over half a million entries.
class ShardIndex {
 public:
  void add(const SafetensorsArray& array, uint32_t shard) {
    entries_.push_back({names_.size(), static_cast<uint32_t>(array.name.size()), shard});
    names_ += array.name;
    total_ += array.extent->size;
  }

  void sort(const fs::path& source) {
    const auto name = [this](const Entry& entry) { return name_of(entry); };
    std::ranges::sort(entries_, {}, name);
    const auto twice = std::ranges::adjacent_find(entries_, {}, name);
    if (twice == entries_.end()) return;
    fail(source, "the output would have two tensors named " + in_quotes(name_of(*twice)),
         "remove the leftover of an earlier quantization");
  }

  PlannedFile file(const Plan& plan) const {
    std::vector<std::string> shards;
    shards.reserve(plan.files.size());
    for (const PlannedFile& file : plan.files) shards.push_back(Json(file.name).dump());
    PlannedFile index = {kShardIndexName};
    const auto append = [&](std::string_view text) {
      index.size += text.size();
      if (!plan.is_rehearsal) index.text += text;
    };
    append(fmt::format(
        "{{\n  \"metadata\": {{\n    \"total_size\": {}\n  }},\n  \"weight_map\": {{", total_));
    for (const Entry& entry : entries_) {
      append(fmt::format("{}\n    {}: {}", &entry == entries_.data() ? "" : ",",
                         json_string(name_of(entry)), shards[entry.shard]));
    }
    append("\n  }\n}\n");
    return index;
  }

 private:
  struct Entry {
    size_t start;
    uint32_t size;
    uint32_t shard;
  };

  std::string_view name_of(const Entry& entry) const {
    return std::string_view(names_).substr(entry.start, entry.size);
  }

  std::string names_;
  std::vector<Entry> entries_;
  uint64_t total_ = 0;
};

void place_shard(const Folder& source, Plan& plan, uint32_t shard, const Json& record,
                 ShardIndex& shard_index) {
  Json metadata = plain_metadata(source.metadata[shard]);
  if (shard == 0) metadata[kRecordKey] = record.dump();
  PlannedFile& file = plan.files[shard];
  file.text = begin_safetensors_header(metadata);
  std::vector<SafetensorsArray> arrays;
  const auto shard_of = [](const PlannedTensor& planned) {
    return planned.tensor.parts[kValues].file;
  };
  const std::span own(std::ranges::lower_bound(plan.tensors, shard, {}, shard_of),
                      std::ranges::upper_bound(plan.tensors, shard, {}, shard_of));
  for (PlannedTensor& planned : own) {
    if (plan.recipe) {
      file.text += ',' + json_string(kChecksumPrefix + planned.tensor.name) + ":\"";
      append_checksum_slot(file.text, planned);
      file.text += '"';
    }
    for (SafetensorsArray& array : arrays_of(planned)) {
      shard_index.add(array, shard);
      array.extent->file = shard;
      arrays.push_back(std::move(array));
    }
  }
  file.size = finish_safetensors_header(file.text, std::move(arrays));
  require_index_size(source.path, "the output's header", file.text.size());
  file.text.shrink_to_fit();
}

}  // namespace

void lay_out(const Folder& source, Plan& plan) {
  Json record = new_record(plan);
  const size_t shards = source.metadata.size();
  for (const SourceFile& shard : std::span(source.files).first(shards)) {
    plan.files.push_back({source.indexed ? shard.name : kWeightsName});
    record["files"][printable(plan.files.back().name)] = "";
  }
  add_companions(source, plan, record);

  Json config = plain_config(source);
  if (plan.recipe) {
    config[kQuantizationKey] = quantization_config(source, plan);
    record["recipe"] = recipe_json(*plan.recipe);
    record["config_xxh3"] = hash_of_quantization(config);
    if (!member(source.config.root, kQuantizationKey).is_null()) {
      plan.notes["the weights are not quantized, so the source's quantization_config is dropped"] =
          Severity::Info;
    }
  }
  std::string text = json_text(config, 2) + '\n';
  plan.files.push_back({kConfigName, text.size(), std::move(text)});
  record["files"][kConfigName] = fingerprint(plan.files.back().text);
  if (source.indexed) record["files"][kShardIndexName] = "";

  ShardIndex shard_index;
  for (uint32_t shard = 0; shard < shards; ++shard) {
    place_shard(source, plan, shard, record, shard_index);
  }
  shard_index.sort(source.path);
  if (!source.indexed) return;
  plan.files.push_back(shard_index.file(plan));
  require_index_size(source.path, "the output's shard index", plan.files.back().size);
}

std::string first_difference(const Folder& output, const Folder& source) {
  if (plain_config(output) != plain_config(source)) return "its config.json has other settings";
  if (!output.index_is_bare) return in_quotes(kShardIndexName) + " in it has been edited";
  if (!std::ranges::equal(output.metadata, source.metadata, {}, plain_metadata, plain_metadata)) {
    return "its shards or their metadata differ";
  }
  for (const SourceFile& file : output.files) {
    const auto written = output.written_files.find(printable(file.name));
    if (written == output.written_files.end() || written->second.empty()) continue;
    const fs::path original = source.path / file.name;
    if (file.name == kConfigName) continue;
    if (const Stamp stamp = stamp_of(original).value_or(Stamp()); stamp.is_regular) {
      if (hex16(InputFile(original).content_hash()) == written->second) continue;
      const auto card =
          quantized_card({original, file.name, stamp}, *output.recipe, base_model_in(file.path));
      if (card && fingerprint(*card) == written->second) continue;
    }
    return "its " + in_quotes(file.name) + " is not this source's";
  }
  return "";
}

}  // namespace tbq::checkpoint
