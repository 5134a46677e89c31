// What of a source's folder an output takes along, and who may read it.
#include <sys/stat.h>

#include "support/sandbox.hpp"

namespace test {
namespace {

class Privacy : public Sandbox {
 protected:
  ~Privacy() override { ::umask(previous_); }

  static void add_files(const Words& names) {
    for (const std::string& name : names) write_file("in/" + name, "{}");
  }

  static unsigned mode_of(const fs::path& path) {
    return static_cast<unsigned>(fs::status(path).permissions());
  }

 private:
  mode_t previous_ = ::umask(022);
};

TEST_F(Privacy, OnlyWhatALoaderOrAModelCardNeedsIsCopied) {
  tiny_llama().write("in");
  add_files({"LICENSE-MODEL.txt", "README.md", "generation_config.json", "merges.txt",
             "additional_chat_templates/tools.jinja", ".env", "token", "service-account.json",
             "license.key", "data/train.jsonl", "data/README.md", "wandb/run.yaml", "train.py",
             "pytorch_model.bin", "value_head.safetensors", ".git/HEAD"});
  const Result plan = convert("in", "out", {"--dry-run"});
  EXPECT_THAT(plan.out, AllOf(HasSubstr("would copy README.md\n"), HasSubstr("leave out token\n")));
  const Result done = convert("in", "out");
  EXPECT_EQ(occurrences(done.err, "[warning]"), 1U);
  EXPECT_THAT(done.err, HasSubstr(".env, data/, license.key, pytorch_model.bin, "
                                  "service-account.json, token, train.py, value_head.safetensors, "
                                  "wandb/; --copy"));
  EXPECT_EQ(names_in("out"),
            (Words{"LICENSE-MODEL.txt", "README.md", "additional_chat_templates/tools.jinja",
                   "config.json", "generation_config.json", "merges.txt", "model.safetensors",
                   "tokenizer.json"}));
}

TEST_F(Privacy, CopyAddsFilesThatStayPartOfTheOutput) {
  tiny_llama().write("in");
  add_files({"value_head.safetensors", "docs/a/b.png", "docs/.secret", ".env", "notes.txt"});
  const Words flags = {"--copy", "value_*", "--copy", "docs/a/", "--copy", "*.txt"};
  ASSERT_TRUE(succeeded(convert("in", "out", flags)));
  EXPECT_EQ(names_in("out"), (Words{"config.json", "docs/a/b.png", "model.safetensors", "notes.txt",
                                    "tokenizer.json", "value_head.safetensors"}));
  EXPECT_THAT(run({"verify", "out"}).err, Not(HasSubstr("warning")));
  write_file("out/notes.txt", "edited");
  EXPECT_TRUE(refused(convert("in", "out", flags), {"'notes.txt' in it has been edited"}));
  for (int time = 0; time < 2; ++time) {
    ASSERT_TRUE(succeeded(convert("in", "in/all", {"--copy", "*"})));
  }
  EXPECT_THAT(names_in("in/all"), Not(testing::Contains(testing::ContainsRegex("env|all"))));
}

TEST_F(Privacy, CodeIsCopiedAsFarAsTheSettingsLeadToIt) {
  CheckpointFiles source = tiny_llama();
  source.config["auto_map"] = {{"AutoModel", "modeling.Model"}, {"Other", "../escape.Model"}};
  source.write("in");
  write_file("in/tokenizer_config.json",
             R"({"auto_map": {"AutoTokenizer": ["words.Slow", null]}})");
  write_file("in/modeling.py", "import os\nfrom .layers import Block\nfrom . import (\n a,\n b)\n");
  write_file("in/layers.py", "def f():\n    from .modeling import Model\n");
  add_files({"a.py", "b.py", "words.py", "os.py", "credentials.py", "../escape.py"});
  ASSERT_TRUE(succeeded(convert("in", "out")));
  EXPECT_EQ(names_in("out"),
            (Words{"a.py", "b.py", "config.json", "layers.py", "model.safetensors", "modeling.py",
                   "tokenizer.json", "tokenizer_config.json", "words.py"}));
}

TEST_F(Privacy, SentenceModulesComeAlongInABatchToo) {
  whole_bert().write("in");
  write_file("in/modules.json", R"([{"path": ""}, {"path": "1_Pooling", "type": "m.Pooling"},
      {"path": "./2_Dense/", "type": "m.Dense"}, {"path": "3_Normalize"}, {"path": "../keys"}])");
  add_files({"1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors",
             "2_Dense/.env", "../keys/config.json"});
  fs::create_directory("src");
  fs::rename("in", "src/embedder");
  EXPECT_THAT(run({"batch", "src", "out"}).out, HasSubstr("1 model: 1 converted"));
  EXPECT_EQ(names_in("out/embedder"),
            (Words{"1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors",
                   "config.json", "model.safetensors", "modules.json", "tokenizer.json"}));
  fs::remove_all("src/embedder/2_Dense");
  EXPECT_TRUE(refused(convert("src/embedder", "other"), {"modules.json", "'2_Dense'", "missing"}));
}

TEST_F(Privacy, AFileIsNoMoreOpenThanItsSourceOrTheUmask) {
  small_llama().write("private/in.tbm");
  ::chmod("private", 0700);
  for (const auto& [source, umask, expected] : std::vector<std::array<mode_t, 3>>{
           {0600, 022, 0600}, {0440, 022, 0640}, {0777, 027, 0640}, {0666, 0, 0666}}) {
    ::chmod("private/in.tbm", source);
    ::umask(umask);
    Process process({"--model", "private/in.tbm", "--output", "out.tbm"}, {"write:1:stop"});
    process.wait_until_stopped();
    for (const fs::path& path : fs::directory_iterator(".")) {
      EXPECT_TRUE(path.extension() != ".tmp" || mode_of(path) == expected);
    }
    ASSERT_TRUE(succeeded(process.finish()));
    EXPECT_EQ(mode_of("out.tbm"), expected);
  }
}

TEST_F(Privacy, ACheckpointIsNoMoreOpenThanItsFilesOrItsFolder) {
  tiny_llama().write("in");
  for (const auto& [folder, weights, expected] : std::vector<std::array<mode_t, 3>>{
           {0755, 0644, 0644}, {0700, 0644, 0600}, {0754, 0644, 0640}, {0755, 0600, 0600}}) {
    ::chmod("in", folder);
    ::chmod("in/model.safetensors", weights);
    fs::remove_all("out");
    ASSERT_TRUE(succeeded(convert("in", "out")));
    EXPECT_EQ(mode_of("out"), expected | (expected & 0444) >> 2);
    for (const fs::path& path : fs::directory_iterator("out")) EXPECT_EQ(mode_of(path), expected);
  }
}

TEST_F(Privacy, AnotherGroupGetsNothing) {
  small_llama().write("in.tbm");
  if (::chown("in.tbm", static_cast<uid_t>(-1), ::getegid() + 1) != 0) GTEST_SKIP() << "needs root";
  for (const auto& [source, expected] : {std::pair(0640U, 0600U), {0644U, 0604U}, {0604U, 0600U}}) {
    ::chmod("in.tbm", source);
    ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm")));
    EXPECT_EQ(mode_of("out.tbm"), expected);
  }
  EXPECT_EQ(count_temporaries("."), 0U);
}

}  // namespace
}  // namespace test
