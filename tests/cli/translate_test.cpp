// From a checkpoint to a GGUF. tests/loaders/llama holds each family to llama.cpp's numbers.
#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

class Translate : public Sandbox {
 protected:
  void write(const fs::path& folder) const {
    model.write(folder, 2);
    write_file(folder / "tokenizer.json", tokenizer.dump());
  }

  CheckpointFiles model = whole_llama();
  Json tokenizer = tiny_tokenizer();
};

TEST_F(Translate, RenamesTensorsAndPairsTheRotaryRows) {
  write("in");
  ASSERT_TRUE(succeeded(run({"in", "out.gguf", "f32"})));
  GgufFile out = GgufFile::read("out.gguf");
  EXPECT_EQ(out.tensors.size(), model.arrays.size());
  EXPECT_EQ(out.keys["llama.attention.head_count_kv"], gguf_u32(2));
  EXPECT_EQ(out.keys["tokenizer.ggml.pre"], gguf_text("gpt-2"));
  EXPECT_EQ(out.keys["tokenizer.ggml.bos_token_id"], gguf_u32(3));
  EXPECT_EQ(out["blk.1.ffn_down.weight"].decoded(),
            model.arrays["model.layers.1.mlp.down_proj.weight"].floats());

  const Floats keys = model.arrays["model.layers.0.self_attn.k_proj.weight"].floats();
  Floats expected;
  for (size_t row = 0; row < 32; ++row) {
    const size_t from = row / 16 * 16 + row % 16 / 2 + row % 2 * 8;
    for (size_t column = 0; column < 64; ++column) expected.push_back(keys[from * 64 + column]);
  }
  EXPECT_EQ(out["blk.0.attn_k.weight"].decoded(), expected);
}

TEST_F(Translate, EveryStopTokenIsNamedAndNoTokenComesTwice) {
  tokenizer["model"]["vocab"]["[PAD7]"] = 4;
  write("in");
  write_file("in/generation_config.json", R"({"eos_token_id": [1, 2]})");
  write_file("in/tokenizer_config.json", R"({"eos_token": "b"})");
  ASSERT_TRUE(succeeded(run({"in", "out.gguf"})));
  GgufFile out = GgufFile::read("out.gguf");
  EXPECT_EQ(out.keys["tokenizer.ggml.eos_token_id"], gguf_u32(1));
  EXPECT_EQ(out.keys["tokenizer.ggml.eom_token_id"], gguf_u32(2));
  EXPECT_EQ(occurrences(out.keys["tokenizer.ggml.tokens"], "[PAD7]_"), 1);
}

TEST_F(Translate, RulesSeeTheGgufNames) {
  write("in");
  ASSERT_TRUE(succeeded(run({"in", "out.gguf", "--rule", "blk.0.attn_q=q5_1"})));
  EXPECT_EQ(GgufFile::read("out.gguf")["blk.0.attn_q.weight"].type, "q5_1");
  EXPECT_TRUE(refused(run({"in", "out.gguf", "--rule", "q_proj=q5_1"}), {"matches no tensor"}));
}

TEST_F(Translate, OnlyThisSourcesOutputVerifiesAndIsReplaced) {
  write("in");
  ASSERT_TRUE(succeeded(run({"in", "out.gguf"})));
  EXPECT_TRUE(succeeded(run({"verify", "out.gguf", "--model", "in"})));
  EXPECT_TRUE(succeeded(run({"in", "out.gguf", "q8_0"})));

  write_file("in/chat_template.jinja", "{{ messages }}");
  EXPECT_TRUE(refused(run({"in", "out.gguf"}), {"metadata differs"}));
  std::swap(model.arrays["model.layers.0.self_attn.q_proj.weight"],
            model.arrays["model.layers.1.self_attn.q_proj.weight"]);
  write("other");
  EXPECT_TRUE(refused(run({"verify", "out.gguf", "--model", "other"}), {"blk.0.attn_q"}));
  EXPECT_TRUE(refused(run({"other", "out.gguf"}), {"another model"}));
}

TEST_F(Translate, ABatchNamesEachOutputAfterItsFolder) {
  for (const char* folder : {"in", "in/run.1", "in/run.1/checkpoint-5"}) write(folder);
  small_llama().write("in/pruned.tbm");
  const Words command = {"batch", "in", "out", "--format", "gguf", "--report", "report.json"};
  ASSERT_TRUE(succeeded(run(command)));
  ASSERT_TRUE(succeeded(run({"in", "single.gguf"})));
  for (const char* name : {"_model.gguf", "run.1.gguf", "run.1/checkpoint-5.gguf"}) {
    EXPECT_TRUE(read_file(fs::path("out") / name) == read_file("single.gguf")) << name;
  }
  write_file("in/run.1/chat_template.jinja", "{{ messages }}");
  ASSERT_TRUE(succeeded(run(command)));
  const Json summary = Json::parse(read_file("report.json"))["summary"];
  EXPECT_EQ(summary["converted"], 1);
  EXPECT_EQ(summary["up_to_date"], 2);
  EXPECT_EQ(summary["skipped"], 1);
}

TEST_F(Translate, TwoSourcesOfOneOutputAreRefused) {
  write("in/a");
  gguf_llama().write("in/a.gguf");
  EXPECT_TRUE(refused(run({"batch", "in", "out", "--format", "gguf"}), {"a.gguf"}));
  EXPECT_FALSE(fs::exists("out/a.gguf"));
}

TEST_F(Translate, AConfigThatDoesNotFitIsRefused) {
  const Json original = model.config;
  for (const auto& [key, value, words] : std::vector<std::tuple<std::string, Json, std::string>>{
           {"num_hidden_layers", 3, "is missing"},
           {"num_hidden_layers", 2'000'000'000, "at most 512"},
           {"vocab_size", 2'000'000'000, "makes it 2000000000 by 64"},
           {"num_attention_heads", 0, "positive whole number"},
           {"num_key_value_heads", 3, "divisor"},
           {"rope_theta", "high", "positive number"},
           {"rope_scaling", 2, "an object"},
           {"model_type", "bert", "convert_hf_to_gguf"},
           {"architectures", Json::array({"LlamaForSequenceClassification"}),
            "does not generate"}}) {
    model.config = original;
    model.config[key] = value;
    write("in");
    EXPECT_TRUE(refused(run({"in", "out.gguf"}), {words})) << key;
  }
  EXPECT_FALSE(fs::exists("out.gguf"));
}

TEST_F(Translate, ATokenizerThatDoesNotFitIsRefused) {
  model.write("in", 2);
  fs::remove("in/tokenizer.json");
  EXPECT_TRUE(refused(run({"in", "out.gguf"}), {"tokenizer.json is missing"}));
  tokenizer["model"]["vocab"]["c"] = 40;
  write("in");
  EXPECT_TRUE(refused(run({"in", "out.gguf"}), {"tokenizer.json", "'c' has no row"}));
}

}  // namespace
}  // namespace test
