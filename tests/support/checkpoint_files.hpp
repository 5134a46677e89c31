// Writes and reads checkpoints without the product's code.
#pragma once

#include "support/tbm_file.hpp"

namespace test {

struct Array {
  std::string dtype;
  std::vector<uint64_t> shape;
  std::string data;

  Floats floats() const;
  bool operator==(const Array&) const = default;
};
using Arrays = std::map<std::string, Array>;

// `type` is "fp32", "fp16" or "bf16".
Array float_array(const std::vector<uint64_t>& shape, const Floats& values,
                  const std::string& type);
std::string safetensors_bytes(const Arrays& arrays,
                              const std::function<void(Json&)>& change_header = {});

struct CheckpointFiles {
  Json config;
  Arrays arrays;

  // Throws unless every shard is aligned, tiled exactly, and agrees with the shard index.
  static CheckpointFiles read(const fs::path& folder);
  void write(const fs::path& folder, size_t shards = 1) const;

  // What config.json tells a loader about a module's weights; null if they are not quantized.
  Json scheme_of(const std::string& module) const;
  // With signed codes if they are symmetric.
  Codes codes_of(const std::string& module) const;
  Floats decoded(const std::string& module) const;
};

// Every tensor that their configs call for, in two layers.
CheckpointFiles whole_llama(uint64_t hidden = 64, uint64_t inner = 128);
CheckpointFiles whole_bert();
// A byte-level tokenizer.json that fits whole_llama.
Json tiny_tokenizer();

// A few layers' worth, with a config that promises no more.
CheckpointFiles tiny_llama(const std::string& type = "bf16", uint64_t hidden = 128,
                           uint64_t inner = 192, uint64_t seed = 1);

}  // namespace test
