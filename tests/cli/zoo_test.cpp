// A Hub cache, a nightly batch over it, and what people then read.
#include <pugixml.hpp>

#include "support/sandbox.hpp"

namespace test {
namespace {

class Zoo : public Sandbox {
 protected:
  static fs::path cache(const std::string& name, const std::string& revision,
                        const CheckpointFiles& model = whole_llama()) {
    const fs::path repository = "home/hub/models--acme--" + name;
    model.write(repository / "snapshots" / revision);
    write_file(repository / "refs/main", revision);
    return repository / "snapshots" / revision;
  }

  static CheckpointFiles unsupported() {
    CheckpointFiles model = whole_llama();
    model.config["model_type"] = "mamba";
    return model;
  }

  static std::map<std::string, std::string> statuses(const std::string& report) {
    std::map<std::string, std::string> found;
    const Json models = Json::parse(report)["models"];
    for (const Json& outcome : models) found[outcome["model"]] = outcome["status"];
    return found;
  }

  using Statuses = std::map<std::string, std::string>;
  const Launch at_home_ = {
      .environment = {{"HF_HOME", "home"}, {"HF_HUB_CACHE", ""}, {"HUGGINGFACE_HUB_CACHE", ""}}};
};

TEST_F(Zoo, ARecipeThatFitsNoModelIsAnError) {
  whole_llama().write("src/a");
  EXPECT_TRUE(refused(run({"batch", "src", "out", "--dtype", "q4_k_m"}), {"--format gguf"}));
  EXPECT_TRUE(refused(run({"batch", "src", "out", "--format", "tbm"}), {"cannot be made from"}));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(Zoo, AnIdMeansTheCachesMainSnapshotUnlessItIsAPath) {
  cache("tiny", "aaa", whole_llama(64, 64));
  const fs::path main = cache("tiny", "bbb");
  ASSERT_TRUE(succeeded(run({"acme/tiny", "out"}, at_home_)));
  EXPECT_TRUE(succeeded(run({"verify", "out", "--model", main})));
  EXPECT_TRUE(succeeded(run({"verify", "out", "--model", "acme/tiny"},
                            {.environment = {{"HF_HUB_CACHE", "home/hub"}}})));
  EXPECT_TRUE(refused(run({"acme/absent", "other"}, at_home_), {"hf download acme/absent"}));
  write_file("home/hub/models--acme--tiny/refs/main", "../snapshots/bbb");
  EXPECT_TRUE(refused(run({"acme/tiny", "other"}, at_home_), {"hf download"}));
  whole_bert().write("acme/tiny");
  EXPECT_THAT(run({"inspect", "acme/tiny"}, at_home_).out, HasSubstr("LayerNorm"));
}

TEST_F(Zoo, ReportsNameIdsAndTheLogSaysWhereOutputsAre) {
  cache("tiny", "aaa");
  cache("tiny", "bbb");
  cache("odd", "ccc", unsupported());
  cache("huge", "ddd");
  const Words batch = {"batch",       "home/hub",  "out",     "--report",
                       "report.json", "--exclude", "acme/hu*"};
  EXPECT_EQ(run(batch).status, 1);
  const Result result = run(batch + Words{"--skip-unsupported"});
  EXPECT_TRUE(succeeded(result));
  EXPECT_EQ(statuses(read_file("report.json")), (Statuses{{"acme/odd", "skipped"},
                                                          {"acme/tiny", "up_to_date"},
                                                          {"acme/tiny@aaa", "up_to_date"}}));
  EXPECT_THAT(result.err, HasSubstr("load it from out/models--acme--tiny/snapshots/bbb"));
}

TEST_F(Zoo, ExcludingSettlesAClashOfOutputs) {
  whole_llama().write("src/m");
  write_file("src/m/tokenizer.json", tiny_tokenizer().dump());
  ASSERT_TRUE(succeeded(run({"src/m", "src/m.gguf", "f16"})));
  EXPECT_TRUE(
      refused(run({"batch", "src", "out", "--format", "gguf"}), {"also the output", "--exclude"}));
  EXPECT_TRUE(succeeded(run({"batch", "src", "out", "--format", "gguf", "--exclude", "*.gguf"})));
  EXPECT_TRUE(
      refused(run({"batch", "src", "src", "--format", "gguf", "--exclude", "*.gguf", "--force"}),
              {"the input"}));
}

TEST_F(Zoo, ProgressCountsOnlyWhatIsConverted) {
  small_llama(16).write("src/a.tbm");
  ASSERT_TRUE(succeeded(run({"batch", "src", "out"})));
  small_llama(16).write("src/b.tbm");
  unsupported().write("src/c");
  const Words batch = {"batch", "src", "out", "--skip-unsupported"};
  EXPECT_THAT(run(batch).err, HasSubstr("[1/1] b.tbm"));
  small_llama(16).write("src/b.tbm");
  EXPECT_THAT(run(batch + Words{"--progress", "json"}).out,
              HasSubstr("\"total_bytes\":" + std::to_string(fs::file_size("src/b.tbm")) + ','));
}

TEST_F(Zoo, VerifyTakesAFolderOfOutputs) {
  for (const char* name : {"src/run", "src/run/step", "src/new"}) {
    whole_llama().write(name);
    write_file(fs::path(name) / "tokenizer.json", tiny_tokenizer().dump());
  }
  small_llama(16).write("src/deep/a.tbm");
  unsupported().write("src/odd");
  for (const char* format : {"gguf", "checkpoint"}) {
    ASSERT_TRUE(succeeded(run(
        {"batch", "src", format, "--format", format, "--exclude", "new", "--skip-unsupported"})));
    EXPECT_EQ(statuses(run({"verify", format, "--model", "src", "--json"}).out),
              (Statuses{{"run", "verified"},
                        {"run/step", "verified"},
                        {"new", "failed"},
                        {"odd", "skipped"},
                        {"deep/a.tbm", "skipped"}}));
  }
  fs::copy_file("gguf/run.gguf", "gguf/stray.gguf");
  std::string damaged = read_file("gguf/run.gguf");
  damaged[damaged.size() - 100] ^= 1;
  write_file("gguf/run.gguf", damaged);
  EXPECT_TRUE(refused(run({"verify", "gguf", "--model", "src", "--report", "gguf/report.xml"}),
                      {"run.gguf", "checksum", "stray.gguf", "no source"}));
  EXPECT_TRUE(succeeded(run({"verify", "gguf", "--exclude", "run.gguf"})));

  EXPECT_THAT(run({"verify", "gguf", "--model", "absent", "--json"}).out,
              HasSubstr(R"("failed": 1)"));

  pugi::xml_document report;
  ASSERT_TRUE(report.load_file("gguf/report.xml"));
  EXPECT_EQ(report.child("testsuites").attribute("failures").as_int(), 3);
  EXPECT_FALSE(report.child("testsuites").attribute("skipped")) << "Jenkins' schema has none";
  EXPECT_EQ(report.child("testsuites").child("testsuite").attribute("skipped").as_int(), 2);
}

TEST_F(Zoo, TheCardSaysThatTheModelIsQuantized) {
  const fs::path source = cache("tiny", "aaa");
  const std::string recipe =
      "---\n\nThis model was quantized by tb-quant, with:\n\n    --dtype int8 --scheme symmetric "
      "--group-size auto --method mse\n\nWhat follows is the original model's card.\n\n";
  const std::string relation = "base_model: acme/tiny\nbase_model_relation: quantized\n";
  for (const auto& [card, settings] : std::map<std::string, std::string>{
           {"# Tiny\n", ""},
           {"\xEF\xBB\xBF---\r\nlicense: mit\r\n---\r\n# Tiny\r\n", "license: mit\n"},
           {"---\nbase_model:\n- acme/old\ntags:\n- a\nbase_model_relation: finetune\n---\n# "
            "Tiny\n",
            "tags:\n- a\n# base_model:\n# - acme/old\n# base_model_relation: finetune\n"}}) {
    write_file(source / "README.md", card);
    ASSERT_TRUE(succeeded(run({"acme/tiny", "out", "int8", "--force"}, at_home_)));
    EXPECT_EQ(read_file("out/README.md"),
              std::string("---\n").append(settings).append(relation).append(recipe) + "# Tiny\n");
    EXPECT_TRUE(succeeded(run({"acme/tiny", "out", "int4"}, at_home_))) << "it is still our own";
    fs::copy(source, "copy", fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    EXPECT_TRUE(succeeded(run({"copy", "out"}))) << "wherever the source lies";
    ASSERT_TRUE(succeeded(run({"dequantize", "out", "decoded", "--force"})));
    ASSERT_TRUE(succeeded(run({"decoded", "again", "--force"})));
    EXPECT_EQ(occurrences(read_file("again/README.md"), "by tb-quant"), 1);
  }
}

TEST_F(Zoo, ThePageJudgesEachTensorAgainstGaussianWeights) {
  CheckpointFiles model = whole_llama(128, 256);
  const auto spread =
      static_cast<float>(std::sqrt(squared_error(noise(4096, 3), Floats(4096)) / 4096));
  for (auto& [name, array] : model.arrays) {
    Floats weights = noise(array.floats().size(), 3);
    for (size_t at = 0; name == "model.layers.1.mlp.up_proj.weight" && at < weights.size();
         at += 128) {
      weights[at] = 8 * spread;
    }
    array = float_array(array.shape, weights, "bf16");
  }
  model.write("in");
  ASSERT_TRUE(succeeded(run({"in", "out"})));
  const Result result = run({"verify", "out", "--model", "in", "--html", "page.html"});
  EXPECT_THAT(result.out, AllOf(HasSubstr("group size"), Not(HasSubstr("mask"))));
  EXPECT_THAT(
      read_file("page.html"),
      AllOf(HasSubstr("<b>Passed.</b>"), HasSubstr("<th>mlp.up_proj</th>"),
            HasSubstr("the 1 tensor with"), testing::ContainsRegex(R"(>(0\.99|1\.00|1\.01)</a>)")));
}

}  // namespace
}  // namespace test
