#include <re2/re2.h>

#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

class MaxSize : public Sandbox {
 protected:
  MaxSize() {
    whole_llama(256, 288).write("in");
    write_file("in/tokenizer.json", tiny_tokenizer().dump());
  }

  static Result fit(uint64_t size, const Words& flags = {}) {
    return run(Words{"in", "out.gguf", "--force", "--max-size", std::to_string(size)} + flags);
  }

  static std::map<std::string, std::string> types_in(const std::string& file) {
    std::map<std::string, std::string> types;
    const Json listed = Json::parse(run({"inspect", file, "--json"}).out);
    for (const Json& tensor : listed["tensors"]) types[tensor["name"]] = tensor["dtype"];
    return types;
  }
};

TEST_F(MaxSize, ABatchThatLostItsRecordsReportsTheOutputThatItFinds) {
  const Words batch = {"batch",      "in",   "out",      "--format",   "gguf",
                       "--max-size", "700K", "--report", "report.json"};
  const auto outcome = [&] {
    EXPECT_TRUE(succeeded(run(batch)));
    Json model = Json::parse(read_file("report.json"))["models"][0];
    model.erase("seconds");
    return model;
  };
  outcome();
  const Json recorded = outcome();
  fs::remove_all("out/.tb-quant");
  EXPECT_EQ(outcome(), recorded);
  EXPECT_EQ(names_in("out/.tb-quant").size(), 1);
  EXPECT_EQ(outcome(), recorded);
}

TEST_F(MaxSize, FillsEachSizeFromTheLeastPossibleAndLosesLessWithMore) {
  uint64_t least = 0;
  ASSERT_TRUE(RE2::PartialMatch(fit(1).err, R"(least possible is (\d+) bytes)", &least));
  EXPECT_TRUE(refused(fit(least - 1), {"least possible"}));
  double previous = 1;
  for (const uint64_t size : {least, least + 50'001, least * 3 / 2, least * 2}) {
    ASSERT_TRUE(succeeded(fit(size)));
    EXPECT_LE(fs::file_size("out.gguf"), size);
    EXPECT_GE(fs::file_size("out.gguf"), size * 99 / 100);
    const Json verdict = Json::parse(run({"verify", "out.gguf", "--model", "in", "--json"}).out);
    EXPECT_EQ(verdict["ok"], true);
    EXPECT_LT(verdict["overall"]["relative_error"],
              std::exchange(previous, verdict["overall"]["relative_error"]));
  }
  ASSERT_TRUE(succeeded(fit(uint64_t{1} << 40)));
  for (const auto& [name, type] : types_in("out.gguf")) {
    EXPECT_EQ(type, !name.contains("norm") ? "q8_0" : "fp32") << name;
  }
}

TEST_F(MaxSize, RulesStayAndTheDryRunsRulesGiveTheSameTensors) {
  const Words rules = {"--rule", R"(0\.attn_q=q5_1)", "--rule", "1.attn_k=keep"};
  ASSERT_TRUE(succeeded(fit(600'000, rules + Words{"--threads", "1"})));
  const std::string bytes = read_file("out.gguf");
  EXPECT_EQ(types_in("out.gguf")["blk.0.attn_q.weight"], "q5_1");
  ASSERT_TRUE(succeeded(fit(600'000, rules + Words{"--threads", "7"})));
  EXPECT_TRUE(read_file("out.gguf") == bytes);
  EXPECT_THAT(fit(600'000, rules + Words{"--dry-run"}).out,
              AllOf(HasSubstr("read a sample"), HasSubstr("of the loss"),
                    HasSubstr(std::to_string(bytes.size()))));

  write_file("fit.toml", fit(600'000, rules + Words{"--dry-run", "--print-rules"}).out);
  ASSERT_TRUE(succeeded(run({"in", "again.gguf", "--config", "fit.toml"})));
  EXPECT_EQ(types_in("again.gguf"), types_in("out.gguf"));
  EXPECT_TRUE(refused(run({"in", "out.gguf"}), {"for a size", "--force"}));
}

// llama.cpp rounds a K-quant's inputs in blocks of 256, and the other types' in blocks of 32.
TEST_F(MaxSize, AvoidsLongBlocksWhereOneInputWouldDrownTheRest) {
  GgufFile model = gguf_llama();
  Floats weights = noise(size_t{256} * 256, 7);
  for (size_t row = 0; row < 256; ++row) weights[row * 256] = 0;
  for (const char* name : {"blk.0.ffn_up.weight", "blk.1.ffn_up.weight"}) {
    model.tensors.push_back(gguf_tensor(name, {256, 256}, weights));
  }
  model.write("in.gguf");
  const Floats even(256, 1);
  Floats spiked = even;
  spiked[0] = 5000;
  imatrix_gguf({{"blk.0.ffn_up.weight", spiked}, {"blk.1.ffn_up.weight", even}}, 256).write("im");
  ASSERT_TRUE(succeeded(run({"in.gguf", "five.gguf", "q5_k", "--pure"})));
  ASSERT_TRUE(succeeded(run({"in.gguf", "out.gguf", "--imatrix", "im", "--max-size",
                             std::to_string(fs::file_size("five.gguf"))})));
  EXPECT_THAT(types_in("out.gguf")["blk.0.ffn_up.weight"], testing::AnyOf("q5_0", "q5_1", "q8_0"));
  EXPECT_THAT(types_in("out.gguf")["blk.1.ffn_up.weight"], testing::EndsWith("_k"));
}

TEST_F(MaxSize, WorksWithCalibrationAndForGgufAlone) {
  ASSERT_TRUE(succeeded(fit(500'000, {"--method", "calibrated", "--calibration-tokens", "1024"})));
  EXPECT_THAT(fs::file_size("out.gguf"), AllOf(testing::Le(500'000), testing::Ge(495'000)));
  EXPECT_TRUE(succeeded(run({"verify", "out.gguf", "--model", "in"})));
  EXPECT_TRUE(refused(run({"in", "out", "--max-size", "1G"}), {"--max-size does not apply"}));
  EXPECT_TRUE(refused(fit(500'000, {"--dtype", "q4_0"}), {"chooses the types itself"}, 2));
}

}  // namespace
}  // namespace test
