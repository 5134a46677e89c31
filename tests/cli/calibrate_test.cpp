// The calibrated method and evaluate, as commands. tests/loaders holds them to transformers.
#include <re2/re2.h>

#include <csignal>
#include <thread>

#include "io/descriptor.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

const Words kCalibrated = {"--method", "calibrated"};
const Words kBriefly = kCalibrated + Words{"--calibration-tokens", "1024"};

class Calibrate : public Sandbox {
 protected:
  // Weights of such a size that each layer matters.
  Calibrate() {
    for (const auto& [name, array] : model.arrays) {
      change(name, [is_norm = array.shape.size() == 1](Floats& weights) {
        for (float& weight : weights) weight = is_norm ? 1 : 6 * weight;
      });
    }
    write("in");
  }

  void write(const fs::path& folder, size_t shards = 2) const {
    model.write(folder, shards);
    write_file(folder / "tokenizer.json", tiny_tokenizer().dump());
  }

  void change(const std::string& name, const std::function<void(Floats&)>& edit) {
    Array& array = model.arrays[name];
    Floats weights = array.floats();
    edit(weights);
    array = float_array(array.shape, weights, "bf16");
  }

  static std::string token_lines(size_t lines, const std::string& ending = "\n") {
    std::string text;
    for (size_t line = 0; line < lines; ++line) {
      Json ids;
      for (size_t at = 0; at < 100 + line; ++at) ids.push_back((at * at + 7 * line) % 40);
      text += Json{{"input_ids", ids}}.dump() + ending;
    }
    return text;
  }

  static Json evaluation(const std::string& file, const Words& flags = {}) {
    return Json::parse(run(Words{"evaluate", file, "--model", "in", "--json"} + flags).out);
  }

  CheckpointFiles model = whole_llama();
};

TEST_F(Calibrate, LosesLessThanTheDefaultInBothFormats) {
  write_file("text.jsonl", token_lines(11));
  for (const Words& output : {Words{"out"}, Words{"out.gguf", "q4_0"}}) {
    const Result quick = run(Words{"in"} + output);
    EXPECT_THAT(quick.out, HasSubstr("--method calibrated"));
    const double before = evaluation(output[0], {"--tokens", "text.jsonl"})["kl"];
    const Result slow =
        run(Words{"in"} + output + kCalibrated + Words{"--calibration", "text.jsonl"});
    ASSERT_TRUE(succeeded(slow));
    EXPECT_THAT(slow.out, Not(HasSubstr("--method calibrated")));
    EXPECT_LT(evaluation(output[0], {"--tokens", "text.jsonl"})["kl"], 0.7 * before);
    EXPECT_TRUE(succeeded(run({"verify", output[0], "--model", "in"})));
  }
}

TEST_F(Calibrate, TheBytesDependOnTheSeedAndNotOnTheThreads) {
  std::vector<std::string> outputs;
  for (const Words& flags : {Words{"--threads", "1"}, {"--threads", "5"}, {"--seed", "1"}}) {
    ASSERT_TRUE(succeeded(run(Words{"in", "out.gguf", "iq4_nl", "--force"} + kBriefly + flags)));
    outputs.push_back(read_file("out.gguf"));
  }
  EXPECT_TRUE(outputs[0] == outputs[1]);
  EXPECT_FALSE(outputs[0].substr(outputs[0].size() / 2) ==
               outputs[2].substr(outputs[2].size() / 2));
  const Json recipe = Json::parse(run({"inspect", "out.gguf", "--json"}).out)["recipe"];
  EXPECT_EQ(recipe["seed"], "1");
  EXPECT_EQ(recipe["calibration_tokens"], "1024");
  EXPECT_EQ(count_temporaries("."), 0);
}

TEST_F(Calibrate, ATokenFileCountsHoweverItIsSavedAndLeavesOnlyItsHash) {
  std::string padded;
  std::istringstream lines(token_lines(11));
  for (std::string line; std::getline(lines, line);) {
    Json ids = Json::parse(line)["input_ids"];
    Json mask = std::vector(ids.size(), 1);
    ids.push_back(0);
    mask.push_back(0);
    padded += Json{{"input_ids", {ids}}, {"attention_mask", {mask}}}.dump() + '\n';
  }
  std::optional<Arrays> first;
  for (const std::string& text :
       {token_lines(11), "\xEF\xBB\xBF" + token_lines(11, "\r\n\r\n"), padded}) {
    write_file("secret.jsonl", text);
    ASSERT_TRUE(succeeded(
        run(Words{"in", "out", "--force", "--calibration", "secret.jsonl"} + kCalibrated)));
    if (!first) first = CheckpointFiles::read("out").arrays;
    EXPECT_TRUE(CheckpointFiles::read("out").arrays == *first);
  }
  for (const auto& [name, content] : read_tree("out")) EXPECT_EQ(occurrences(content, "secret"), 0);
  EXPECT_EQ(Json::parse(run({"inspect", "out", "--json"}).out)["recipe"]["calibration_xxh3"]
                .get<std::string>()
                .size(),
            16);
  EXPECT_TRUE(refused(run(Words{"in", "secret.jsonl", "--format", "gguf", "--force",
                                "--calibration", "secret.jsonl"} +
                          kCalibrated),
                      {"never replaced"}));
}

TEST_F(Calibrate, EachFaultOfATokenFileHasItsMessage) {
  for (const auto& [text, words] : std::map<std::string, std::string>{
           {"Once upon a time\n", "plain text"},
           {token_lines(1) + R"({"text": "Once"})", "line 2 has no list"},
           {token_lines(2), "too few tokens"},
           {token_lines(11) + R"({"input_ids": [-100]})", "outside every vocabulary"},
           {token_lines(11) + R"({"input_ids": ["7"]})", "not a whole number"},
           {token_lines(11) + R"({"input_ids": [7.5]})", "not a whole number"},
           {token_lines(11) + R"({"input_ids": [40.0]})", "the id 40 is outside"},
           {token_lines(11) + R"({"input_ids": [40]})", "outside the model's vocabulary of 40"}}) {
    write_file("text.jsonl", text);
    EXPECT_TRUE(refused(run(Words{"in", "out", "--calibration", "text.jsonl"} + kCalibrated),
                        {"text.jsonl", words}));
  }
  EXPECT_TRUE(refused(run({"in", "out", "--seed", "1"}), {"--method calibrated"}, 2));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(Calibrate, WhatItCannotServeIsRefusedNamingMse) {
  const auto expect_refused = [](const std::string& source, const std::string& why) {
    EXPECT_TRUE(refused(run(Words{source, "out"} + kBriefly), {why, "--method mse"}));
  };
  whole_bert().write("bert");
  expect_refused("bert", "cannot run this model");
  small_llama(16).write("small.tbm");
  expect_refused("small.tbm", "cannot run this model");
  for (const Json& setting :
       {Json{{"hidden_act", "relu"}}, Json{{"rope_scaling", {{"type", "new"}}}},
        Json{{"partial_rotary_factor", 0.5}}}) {
    CheckpointFiles other = model;
    other.config.update(setting);
    other.write("other");
    expect_refused("other", "config.json");
  }
  change("model.layers.1.mlp.up_proj.weight", [](Floats& weights) {
    for (size_t at = 0; at < weights.size(); at += 2) weights[at] = 0;
  });
  write("pruned");
  expect_refused("pruned", "pruned, and");
  EXPECT_TRUE(refused(run(Words{"in", "out", "fp8"} + kBriefly), {"--method mse"}));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(Calibrate, DeadAndHugeInputsGiveFiniteWeights) {
  change("model.layers.0.input_layernorm.weight", [](Floats& gains) { gains[0] = gains[9] = 0; });
  change("model.layers.0.post_attention_layernorm.weight",
         [](Floats& gains) { gains.assign(64, 0); });
  change("model.layers.1.input_layernorm.weight", [](Floats& gains) { gains[3] = 1e6F; });
  change("model.layers.1.post_attention_layernorm.weight", [](Floats& gains) { gains[3] = 1e30F; });
  write("in");
  ASSERT_TRUE(succeeded(run(Words{"in", "out"} + kBriefly)));
  EXPECT_TRUE(succeeded(run({"verify", "out", "--model", "in", "--max-error", "0.5"})));
  change("model.layers.1.mlp.up_proj.weight", [](Floats& weights) { weights[77] = NAN; });
  write("in");
  EXPECT_TRUE(refused(run(Words{"in", "bad"} + kBriefly), {"layers.1.mlp.up_proj", "NaN"}));
  EXPECT_FALSE(fs::exists("bad"));
}

TEST_F(Calibrate, VerifyKnowsTheSourceByItsHashAndOnlyForceReplaces) {
  ASSERT_TRUE(succeeded(run(Words{"in", "out.gguf"} + kBriefly)));
  write("resharded", 1);
  EXPECT_TRUE(succeeded(run({"verify", "out.gguf", "--model", "resharded"})));
  EXPECT_TRUE(refused(run({"in", "out.gguf"}), {"calibrated", "--force"}));
  change("model.layers.1.mlp.up_proj.weight", [](Floats& weights) { weights[0] *= 1.02F; });
  write("tuned");
  EXPECT_TRUE(refused(run({"verify", "out.gguf", "--model", "tuned"}), {"other weights"}));
  EXPECT_TRUE(refused(run({"evaluate", "out.gguf", "--model", "tuned"}), {"other weights"}));
}

TEST_F(Calibrate, ABatchKeepsWhatMatchesAndFailsWhatDoesNot) {
  write("src/a");
  const Words batch = Words{"batch", "src", "out"} + kBriefly;
  ASSERT_TRUE(succeeded(run(batch)));
  const auto before = read_tree("out");
  EXPECT_THAT(run(batch).out, HasSubstr("1 up to date"));
  write("src/a");  // A fresh copy.
  EXPECT_THAT(run(batch).out, HasSubstr("1 up to date"));
  write_file("src/a/chat_template.jinja", "{{ new }}");
  EXPECT_TRUE(refused(run(batch), {"--force"}));
  fs::remove("src/a/chat_template.jinja");
  EXPECT_TRUE(refused(run(batch + Words{"--seed", "2"}), {"--force"}));
  change("model.layers.1.mlp.up_proj.weight", [](Floats& weights) { weights[0] *= 1.02F; });
  write("src/a");
  EXPECT_TRUE(refused(run(batch), {"--force"}));
  EXPECT_TRUE(read_tree("out") == before);
}

TEST_F(Calibrate, CostsAreKnownBeforehand) {
  const Words command = Words{"in", "out"} + kBriefly;
  EXPECT_THAT(run(command + Words{"--dry-run"}).out,
              testing::ContainsRegex("would calibrate for about .* MiB of memory"));
  const Result tight = run(command + Words{"--max-memory", "16M"});
  std::string least;
  ASSERT_TRUE(RE2::PartialMatch(tight.err, R"(allow at least (\d+M))", &least));
  EXPECT_FALSE(fs::exists("out"));
  EXPECT_TRUE(succeeded(run(command + Words{"--max-memory", least})));
}

TEST_F(Calibrate, ProgressNamesThePhaseAndAnInterruptLeavesNothing) {
  const tbq::Descriptor events("events", O_WRONLY | O_CREAT);
  Process process(
      Words{"in", "out", "--calibration-tokens", "1000000", "--progress", "json"} + kCalibrated,
      {.out = events.get()});
  for (int tries = 0; tries < 3000 && occurrences(read_file("events"), "writing text") == 0;
       ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  process.send(SIGINT);
  EXPECT_EQ(process.finish().status, -SIGINT);
  EXPECT_THAT(read_file("events"), HasSubstr(R"("phase":"writing text")"));
  EXPECT_EQ(std::distance(fs::directory_iterator("."), {}), 2);
}

TEST_F(Calibrate, EvaluateFindsNoLossInACopyAndGatesOnABound) {
  write_file("text.jsonl", token_lines(2));
  ASSERT_TRUE(succeeded(run({"in", "copy.gguf", "f32"})));
  const Json copy = evaluation("copy.gguf", {"--tokens", "text.jsonl"});
  EXPECT_EQ(copy["kl"], 0);
  EXPECT_EQ(copy["same_top_token"], 1);
  EXPECT_EQ(copy["tokens"], 199);
  ASSERT_TRUE(succeeded(run({"in", "out"})));
  const Words command = {"evaluate", "out", "--model", "in", "--tokens", "text.jsonl", "--max-kl"};
  EXPECT_TRUE(succeeded(run(command + Words{"10"})));
  EXPECT_TRUE(refused(run(command + Words{"0"}), {"above --max-kl"}));
  whole_llama(64, 64).write("other");
  EXPECT_TRUE(refused(run({"evaluate", "out", "--model", "other"}), {"not made from"}));
}

}  // namespace
}  // namespace test
