// A Hugging Face checkpoint: config.json, safetensors shards and side files.
// See docs/checkpoints.md.
#pragma once

#include "formats/checkpoint/shards.hpp"
#include "formats/container.hpp"

namespace tbq {

class Checkpoint final : public Container {
 public:
  // `named_file` is the safetensors file that the user named, if any.
  Checkpoint(const fs::path& folder, const std::string& named_file);

  const Model& model() const override { return model_; }
  Layout lay_out(std::span<const Storage> storages,
                 const std::optional<RecipeRecord>& recipe) const override;

 private:
  // Keys of a shard's metadata.
  static constexpr const char* kRecordKey = "tb_quant";
  static constexpr const char* kChecksumPrefix = "tb_quant.xxh3:";
  static constexpr uint64_t kRecordVersion = 1;

  static std::string hash_of_quantization(const Json& config);
  void read_config(const fs::path& path);
  void read_shards(const Shards& shards);
  void read_record();
  void place_shard(Layout& layout, uint32_t shard, const Json& record, Json& shard_index) const;

  Model model_;
  Json config_;
  std::vector<Json> metadata_;  // One for each shard.
  bool indexed_ = false;
  size_t side_file_count_ = 0;  // They follow the shards in model_.files.
};

}  // namespace tbq
