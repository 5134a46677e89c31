// Without --force, only what the source would give again is replaced.
#include "support/sandbox.hpp"

namespace test {
namespace {

class Replacing : public Sandbox {
 protected:
  static void expect_kept(const std::string& source, const std::string& output,
                          const Words& words) {
    const auto before = read_tree(output);
    EXPECT_TRUE(refused(convert(source, output), words + Words{"--force"}));
    EXPECT_TRUE(read_tree(output) == before);
    EXPECT_TRUE(succeeded(convert(source, output, {"--force"})));
  }

  static CheckpointFiles fine_tuned(CheckpointFiles model) {
    Array& array = model.arrays.at("model.layers.10.mlp.down_proj.weight");
    Floats weights = array.floats();
    const Floats change = noise(weights.size(), 99);
    for (size_t index = 0; index < weights.size(); ++index) weights[index] += change[index] / 100;
    array.data = to_bytes(weights, "bf16");
    return model;
  }
};

TEST_F(Replacing, AnotherRecipesOutputGoesAndTheLogNamesIt) {
  small_llama().write("in.tbm");
  ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", {"--rule", "embed=int8,mse"})));
  EXPECT_THAT(convert("in.tbm", "out.tbm").err,
              HasSubstr("--method minmax --rule 'embed=int8,mse') of this source"));
}

TEST_F(Replacing, ReleasedOutputsAreRecognised) {
  const fs::path data = fs::path(TBQ_SOURCE_DIR) / "tests/data";
  small_llama(16).write("in.tbm");
  tiny_llama("bf16", 32, 40).write("in", 2);
  write_file("out.tbm", read_file(data / "v1.tbm"));
  for (const auto& [name, content] : read_tree(data / "v1-checkpoint")) {
    write_file("out/" + name, content);
  }
  EXPECT_TRUE(succeeded(convert("in.tbm", "out.tbm")));
  EXPECT_TRUE(succeeded(convert("in", "out")));
}

TEST_F(Replacing, AnotherModelsOrToolsTbmStays) {
  small_llama(64, 1).write("a.tbm");
  small_llama(64, 2).write("b.tbm");
  ASSERT_TRUE(succeeded(convert("a.tbm", "out.tbm")));
  expect_kept("b.tbm", "out.tbm", {"weights are not this source's"});
  for (const auto& edit : std::vector<std::function<void(Json&)>>{
           [](Json& index) { index.erase("tb_quant"); },
           [](Json& index) { index["config"]["rope_theta"] = 5; },
           [](Json& index) { index["tensors"][0]["note"] = "mine"; }}) {
    write_file("out.tbm", with_index(read_file("out.tbm"), edit));
    expect_kept("b.tbm", "out.tbm", {});
  }
  fs::permissions("out.tbm", fs::perms::owner_read);
  expect_kept("b.tbm", "out.tbm", {"write-protected"});
}

TEST_F(Replacing, ACheckpointStaysIfAnyPartIsAnothers) {
  const CheckpointFiles base = tiny_llama();
  base.write("in", 2);
  CheckpointFiles other_config = base;
  other_config.config["rope_theta"] = 5;
  fine_tuned(base).write("tuned", 2);
  other_config.write("configured", 2);
  base.write("retokenized", 2);
  write_file("retokenized/tokenizer.json", "another");
  for (const auto& [source, word] :
       std::map<std::string, std::string>{{"tuned", "weights"},
                                          {"configured", "config.json"},
                                          {"retokenized", "tokenizer.json"}}) {
    ASSERT_TRUE(succeeded(convert("in", "out", {"--force"})));
    expect_kept(source, "out", {word});
  }
}

TEST_F(Replacing, AnEditedOrProtectedCheckpointStays) {
  tiny_llama().write("in", 2);
  ASSERT_TRUE(succeeded(convert("in", "out")));
  const std::string name = "out/model-00002-of-00002.safetensors";
  std::string shard = read_file(name);
  shard[shard.size() - 100] ^= 1;
  write_file(name, shard);
  expect_kept("in", "out", {"edited"});
  Json index = Json::parse(read_file("out/model.safetensors.index.json"));
  index["metadata"]["reviewed"] = true;
  write_file("out/model.safetensors.index.json", index.dump());
  expect_kept("in", "out", {"index.json", "edited"});
  fs::permissions(name, fs::perms::owner_read);
  expect_kept("in", "out", {"write-protected"});
}

TEST_F(Replacing, ABatchReplacesOnlyWhatCameFromTheSamePath) {
  tiny_llama().write("runA/checkpoint-500");
  fine_tuned(tiny_llama()).write("runB/checkpoint-500");
  ASSERT_TRUE(succeeded(run({"batch", "runA", "out"})));
  const auto first = read_tree("out");
  EXPECT_TRUE(refused(run({"batch", "runB", "out"}), {"another model", "--force"}));
  EXPECT_TRUE(read_tree("out") == first);
  fine_tuned(tiny_llama()).write("runA/checkpoint-500");
  fs::create_directory_symlink("runA", "latest");
  EXPECT_THAT(run({"batch", "./latest", "out"}).out, HasSubstr("1 converted"));
  EXPECT_FALSE(read_tree("out") == first);
}

TEST_F(Replacing, AReleasedRecordShowsWhatIsCurrentButGivesNoRight) {
  small_llama(32, 1).write("src/a.tbm");
  ASSERT_TRUE(succeeded(run({"batch", "src", "out"})));
  const fs::path path = *fs::directory_iterator("out/.tb-quant");
  Json record = Json::parse(read_file(path));
  EXPECT_EQ(record["recipe"], "3dcdd524cc36b57f") << "as version 0.1.0 wrote it";
  ASSERT_EQ(record.erase("source_path"), 1U);
  write_file(path, record.dump());
  EXPECT_THAT(run({"batch", "src", "out"}).out, HasSubstr("1 up to date"));
  small_llama(32, 2).write("src/a.tbm");
  EXPECT_TRUE(refused(run({"batch", "src", "out"}), {"--force"}));
}

TEST_F(Replacing, NoReportOrLogTakesTheNameOfAnyModel) {
  small_llama().write("in.tbm");
  write_file("w.gguf", "GGUF");
  write_file("nameless", std::string("PK\3\4\0\0", 6));
  for (const char* name : {"w.gguf", "nameless", "new.onnx", "new.PT"}) {
    for (const char* flag : {"--report", "--log-file"}) {
      EXPECT_TRUE(refused(convert("in.tbm", "out.tbm", {flag, name}), {"overwrite a model"}));
    }
  }
  EXPECT_EQ(names_in("."), (Words{"in.tbm", "nameless", "w.gguf"}));
}

TEST_F(Replacing, AnOutputMayNotBeNamedLikeAnotherFormat) {
  small_llama().write("in.tbm");
  tiny_llama().write("in");
  for (const auto& [source, output] : {std::pair("in", "m.safetensors"),
                                       {"in", "m.tbm/"},
                                       {"in", "m.onnx"},
                                       {"in.tbm", "m.gguf"},
                                       {"in.tbm", "m.safetensors"}}) {
    EXPECT_TRUE(refused(convert(source, output), {output}));
    EXPECT_FALSE(fs::exists(output));
  }
}

}  // namespace
}  // namespace test
