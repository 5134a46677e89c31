// A checkpoint is written only if loaders will take it for the model that it is.
#include <re2/re2.h>

#include "support/sandbox.hpp"

namespace test {
namespace {

class Loading : public Sandbox {
 protected:
  static Result try_model(const CheckpointFiles& model, const Words& flags = {}) {
    fs::remove_all("in");
    fs::remove_all("out");
    model.write("in");
    return convert("in", "out", flags);
  }

  static CheckpointFiles without(CheckpointFiles model, const std::string& pattern) {
    std::erase_if(model.arrays,
                  [&](const auto& entry) { return RE2::PartialMatch(entry.first, pattern); });
    return model;
  }

  static CheckpointFiles configured(CheckpointFiles model, const Json& changes) {
    model.config.update(changes);
    return model;
  }
};

TEST_F(Loading, TargetsMatchTheNamesThatServersAskFor) {
  ASSERT_TRUE(succeeded(try_model(whole_llama(), {"--rule", R"(\.1\.mlp=keep)"})));
  const CheckpointFiles llama = CheckpointFiles::read("out");
  for (const char* name : {"model.layers.0.self_attn.qkv_proj", "model.layers.0.mlp.gate_up_proj",
                           "layers.1.self_attn.qkv_proj"}) {
    EXPECT_EQ(llama.scheme_of(name)["num_bits"], 4) << name;
  }
  EXPECT_TRUE(llama.scheme_of("model.layers.1.mlp.gate_up_proj").is_null());
  EXPECT_THAT(llama.config["quantization_config"]["ignore"].dump(), HasSubstr("gate_up_proj"));
  EXPECT_FALSE(llama.config["quantization_config"].contains("dequantize"));

  CheckpointFiles source = whole_bert();
  source.arrays["dense.weight"] = source.arrays["embeddings.word_embeddings.weight"];
  ASSERT_TRUE(succeeded(try_model(source)));
  const CheckpointFiles bert = CheckpointFiles::read("out");
  for (const char* name :
       {"bert.encoder.layer.0.attention.output.qkv_proj", ".layer.1.attention.output.qkv_proj",
        "encoder.layer.0.attention.self.qkv_proj", "encoder.layer.0.output.dense"}) {
    EXPECT_EQ(bert.scheme_of(name)["num_bits"], 4) << name;
  }
  EXPECT_EQ(bert.config["quantization_config"]["dequantize"], true);
}

TEST_F(Loading, WhatALoaderWouldMisreadIsRefusedAndWhatItWouldDeclineIsNamed) {
  EXPECT_TRUE(refused(try_model(whole_llama(), {"--rule", "q_proj=int4,asymmetric"}),
                      {"vLLM", "q_proj", "wrong weights"}));
  EXPECT_TRUE(refused(try_model(whole_bert(), {"--rule", "dense=int8"}), {"transformers 5.27"}));
  for (const auto& [flags, word] : std::map<Words, std::string>{
           {{"--rule", "k_proj=keep"}, "vLLM and SGLang fuse"},
           {{"--rule", "down=int8"}, "5.27 misreads it if it is given dequantize=True"},
           {{"--rule", "down=int4,group=32"}, "llama.cpp's converter"},
           {{"--dtype", "fp8-block"}, "vLLM will not load this"},
           {{"--group-size", "16"}, "only groups of 32"},
           {{"--dtype", "int8", "--scheme", "asymmetric"}, "asymmetric INT8"}}) {
    EXPECT_TRUE(refused(try_model(whole_llama(), flags), {"[warning]", word}, 0));
  }
  EXPECT_THAT(try_model(whole_llama()).err, Not(HasSubstr("[warning]")));
  EXPECT_THAT(try_model(whole_llama(256, 256), {"--dtype", "fp8-block"}).err,
              Not(HasSubstr("[warning]")));
}

TEST_F(Loading, AModelThatIsNotItsConfigsIsRefused) {
  const CheckpointFiles good = whole_llama();
  for (const auto& [pattern, word] : std::map<std::string, std::string>{
           {R"(layers\.1\.)", "layer 1 of the 2"},
           {"v_proj", "'layers.0.self_attn.v_proj.weight'"},
           {"1.input_layernorm", "'layers.1.input_layernorm.weight'"},
           {"embed", "embed_tokens"},
           {"model.norm", "'norm.weight'"},
           {"lm_head", "lm_head"}}) {
    EXPECT_TRUE(refused(try_model(without(good, pattern)), {word, "missing"}));
  }
  EXPECT_TRUE(refused(try_model(without(whole_bert(), "1.output.dense.bias")), {"dense.bias"}));
  for (const char* key :
       {"hidden_size", "intermediate_size", "vocab_size", "num_key_value_heads"}) {
    EXPECT_TRUE(refused(try_model(configured(good, {{key, 1}})), {key, "does not fit"}));
  }
  CheckpointFiles adapted = good;
  adapted.arrays["model.layers.0.mlp.up_proj.lora_A.default.weight"] = good.arrays.begin()->second;
  EXPECT_TRUE(refused(try_model(adapted), {"lora_A", "adapter"}));
  CheckpointFiles wrapped = {good.config};
  for (const auto& [name, array] : good.arrays) wrapped.arrays["_orig_mod." + name] = array;
  EXPECT_TRUE(refused(try_model(wrapped), {"_orig_mod."}));
}

TEST_F(Loading, ExtraLayersTiedHeadsAndCustomCodeAreFine) {
  const CheckpointFiles good = whole_llama();
  EXPECT_TRUE(succeeded(try_model(configured(good, {{"num_hidden_layers", 1}}))));
  EXPECT_TRUE(
      succeeded(try_model(configured(without(good, "lm_head"), {{"tie_word_embeddings", true}}))));
  EXPECT_TRUE(succeeded(try_model(
      configured(without(good, "gate_proj"), {{"auto_map", {{"AutoModel", "own.Model"}}}}))));
}

TEST_F(Loading, SettingsAboutTheSourcesFilesDoNotOutliveThem) {
  const CheckpointFiles good = whole_llama();
  configured(good, {{"quantization_config", {{"quant_method", "bitsandbytes"}}},
                    {"transformers_weights", "tuned.safetensors"}})
      .write("in");
  fs::rename("in/model.safetensors", "in/tuned.safetensors");
  write_file("in/model.safetensors", "stale");
  ASSERT_TRUE(succeeded(convert("in", "out")));
  Json config = CheckpointFiles::read("out").config;
  EXPECT_EQ(config["quantization_config"]["quant_method"], "compressed-tensors");
  config["compression_config"] = config["quantization_config"];
  write_file("out/config.json", config.dump());
  ASSERT_TRUE(succeeded(run({"dequantize", "--model", "out", "--output", "decoded"})));
  EXPECT_EQ(CheckpointFiles::read("decoded").config, good.config);
}

TEST_F(Loading, TheLastOfARepeatedKeyCounts) {
  whole_llama().write("in");
  write_file("in/config.json", R"({"model_type": "gpt2",)" + read_file("in/config.json").substr(1));
  ASSERT_TRUE(succeeded(convert("in", "out")));
  EXPECT_EQ(CheckpointFiles::read("out").config["model_type"], "llama");
}

}  // namespace
}  // namespace test
