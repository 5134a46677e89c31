#include "support/sandbox.hpp"

namespace test {
namespace {

class BadCheckpoint : public Sandbox {
 protected:
  // Damages a fresh checkpoint.
  void expect_refusal(size_t shards, const std::function<void()>& damage,
                      const Words& words) const {
    fs::remove_all("in");
    good_.write("in", shards);
    damage();
    EXPECT_TRUE(refused(convert("in", "out"), words));
    EXPECT_EQ(std::distance(fs::directory_iterator("."), {}), 1);
  }

  void expect_header_refusal(const std::function<void(Json&)>& change, const Words& words) const {
    expect_refusal(
        1, [&] { write_file(kWeights, safetensors_bytes(good_.arrays, change)); }, words);
  }

  void expect_config_refusal(const Json& changes, const Words& words) const {
    Json config = good_.config;
    config.merge_patch(changes);
    expect_refusal(1, [&] { write_file("in/config.json", config.dump()); }, words);
  }

  static constexpr const char* kWeights = "in/model.safetensors";
  static constexpr const char* kShard = "in/model-00002-of-00002.safetensors";
  static constexpr const char* kIndex = "in/model.safetensors.index.json";
  CheckpointFiles good_ = tiny_llama("bf16", 32, 32);
};

TEST_F(BadCheckpoint, MissingParts) {
  expect_refusal(1, [] { fs::remove("in/config.json"); }, {"config.json is missing"});
  expect_refusal(2, [] { fs::remove(kShard); }, {"model-00002-of-00002.safetensors' is missing"});
  expect_refusal(2, [] { fs::remove(kIndex); }, {"index.json is missing"});
  expect_refusal(2, [] { write_file(kShard, safetensors_bytes({})); }, {kShard, "is missing"});
  expect_refusal(1, [] { fs::rename(kWeights, "in/pytorch_model.bin"); },
                 {"pickle", "save_pretrained"});
}

TEST_F(BadCheckpoint, DamagedFiles) {
  expect_refusal(2, [] { write_file(kShard, "version https://git-lfs.github.com/spec/v1\n"); },
                 {kShard, "Git LFS"});
  expect_refusal(
      1, [] { write_file("in/tokenizer.json", "version https://git-lfs.github.com/spec/v1\n"); },
      {"tokenizer.json", "Git LFS"});
  for (const size_t size : {3U, 100U, 5000U}) {
    expect_refusal(1, [&] { fs::resize_file(kWeights, size); }, {kWeights, "cut off"});
  }
  expect_refusal(1, [] { write_file(kWeights, read_file(kWeights) + "x"); }, {"trailing"});
  expect_refusal(1, [] { write_file(kWeights, bytes_of<uint64_t>(200'000'000) + "{}"); },
                 {"limit"});
  expect_refusal(1, [] { write_file("in/config.json", "{\"a\":"); }, {"config.json", "JSON"});
}

TEST_F(BadCheckpoint, BadRanges) {
  const auto shifted = [](int by) {
    return [by](Json& header) {
      for (Json& end : header["model.flags"]["data_offsets"]) end = end.get<int>() + by;
    };
  };
  expect_header_refusal(shifted(-1), {"model.flags", "overlaps"});
  expect_header_refusal(shifted(1), {"model.flags", "hole"});
  expect_header_refusal([](Json& header) { header["model.flags"]["shape"] = {UINT64_MAX, 2}; },
                        {"model.flags", "do not fit"});
  expect_header_refusal([](Json& header) { header["model.flags"]["dtype"] = "Q3"; },
                        {"model.flags", "Q3"});
}

TEST_F(BadCheckpoint, ShardNamesStayInTheFolder) {
  for (const char* name :
       {"../x.safetensors", "/etc/x.safetensors", "a/../../x.safetensors", "config.json"}) {
    expect_refusal(2, [&] { write_file(kIndex, Json{{"weight_map", {{"w", name}}}}.dump()); },
                   {kIndex, "leads outside"});
  }
}

TEST_F(BadCheckpoint, AlreadyQuantized) {
  good_.arrays["model.layers.0.mlp.up_proj.W_q"] = {"U8", {1, 8}, "abcdefgh"};
  expect_config_refusal({{"quantization_config", {{"quant_method", "hqq"}}}},
                        {"already quantized", "W_q"});
  good_.arrays["model.layers.0.mlp.up_proj.weight"] = {"I8", {1, 8}, "abcdefgh"};
  expect_config_refusal(Json::object(), {"already quantized", "I8"});
}

TEST_F(BadCheckpoint, ArchitecturesThatWouldLoadWrongly) {
  expect_config_refusal({{"model_type", "gpt2"}}, {"Conv1D", "docs/checkpoints.md"});
  expect_config_refusal({{"model_type", "novel"}}, {"'novel'", "untested"});
  expect_config_refusal({{"model_type", nullptr}}, {"model_type"});
  expect_config_refusal({{"model_type", "granitemoe"}}, {"its experts", "NAME.gguf"});
}

TEST_F(BadCheckpoint, AnAdapterIsNotDroppedSilently) {
  expect_refusal(1, [] { write_file("in/adapter_config.json", "{}"); }, {"adapter", "merge"});
}

TEST_F(BadCheckpoint, ANaNIsNamed) {
  good_.arrays["model.layers.2.mlp.down_proj.weight"].data.replace(20, 2, "\xC0\x7F");
  expect_config_refusal(Json::object(), {kWeights, "down_proj", "NaN at element 10"});
}

}  // namespace
}  // namespace test
