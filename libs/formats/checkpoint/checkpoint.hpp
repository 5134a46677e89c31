// A Hugging Face checkpoint: config.json, safetensors shards and their companion files.
// See docs/checkpoints.md.
#pragma once

#include "base/json.hpp"
#include "formats/format.hpp"
#include "model/architecture.hpp"

namespace tbq {

const Format& checkpoint_format();

namespace checkpoint {

inline constexpr const char* kConfigName = "config.json";
inline constexpr const char* kWeightsName = "model.safetensors";
inline constexpr const char* kShardIndexName = "model.safetensors.index.json";

// Keys of config.json.
inline constexpr const char* kQuantizationKey = "quantization_config";
inline constexpr std::array kQuantizationKeys = {kQuantizationKey, "compression_config",
                                                 "quantization"};
inline constexpr const char* kWeightsFileKey = "transformers_weights";
inline constexpr const char* kPackQuantized = "pack-quantized";
inline constexpr const char* kQuantMethod = "compressed-tensors";

// In a shard's metadata, before a tensor's name.
inline constexpr const char* kChecksumPrefix = "tb_quant.xxh3:";

// Its files are the shards, the companions, config.json, the shard index if there is one, and any
// others that its record lists.
struct Folder final : Model {
  JsonDocument config;
  std::vector<JsonDocument> metadata;  // One for each shard.
  size_t companions = 0;
  bool indexed = false;
  bool index_is_bare = true;  // It holds no more than ours do.
  bool has_sentence_modules = false;
  std::vector<std::string> left_out;

  std::span<const SourceFile> companion_files() const {
    return std::span(files).subspan(metadata.size(), companions);
  }
  // The first of the config's "architectures", or "".
  std::string model_class() const;
  std::string model_type() const;
  // A setting of the text model, which a wrapper keeps apart. Null if it is absent.
  const Json& setting(std::string_view key) const;
  bool ties_head() const;
  // Null for a type that is not known to load once it is packed, for which the second throws.
  const Architecture* known_architecture() const;
  const Architecture& packed_architecture() const;
};

inline bool names_a_generator(std::string_view model_class) {
  return model_class.ends_with("ForCausalLM") || model_class.ends_with("ForConditionalGeneration");
}

// `path` is the folder or one of its safetensors files.
std::unique_ptr<Model> read(const fs::path& path, ExtraFiles extra);
// Throws unless the tensors are those of the model that the config describes.
void require_complete(const Folder& source);
// For a tensor that the architecture does not know.
void require_no_adapter(const Folder& source, const Tensor& tensor);
std::unique_ptr<Policy> policy(const Folder& source);
void lay_out(const Folder& source, Plan& plan);
std::string first_difference(const Folder& output, const Folder& source);

std::string hash_of_quantization(const Json& config);

}  // namespace checkpoint
}  // namespace tbq
