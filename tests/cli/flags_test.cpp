// Usage errors, rules, config files, and the manual's hold on the flags.
#include <re2/re2.h>

#include <set>

#include "support/sandbox.hpp"

namespace test {
namespace {

class Flags : public Sandbox {
 protected:
  Flags() { small_llama().write("in.tbm"); }

  static Result with_config(const std::string& content, const Words& flags = {}) {
    write_file("flags.toml", content);
    return convert("in.tbm", "out.tbm", Words{"--config", "flags.toml"} + flags);
  }
};

std::set<std::string> flags_in(std::string text) {
  RE2::GlobalReplace(&text, R"(\\-)", "-");
  std::set<std::string> flags;
  re2::StringPiece rest(text);
  for (std::string flag; RE2::FindAndConsume(&rest, "(--[a-z][a-z-]+)", &flag);) flags.insert(flag);
  return flags;
}

TEST_F(Flags, AnUnknownFlagIsBlamedBeforeItsValue) {
  EXPECT_TRUE(refused(run({"in.tbm", "out.tbm", "-t", "8"}), {"not expected: -t"}, 2));
}

TEST_F(Flags, WrongUsageExitsWithTwo) {
  for (const Words& flags : {Words{"--dtype", "int3"},
                             {"--scheme", "x"},
                             {"--group-size", "-1"},
                             {"--group-size", "4294967296"},
                             {"--group-size", "1e3"},
                             {"--method", ""},
                             {"--threads", "0"},
                             {"--max-memory", "1K"},
                             {"--max-memory", "-9G"},
                             {"--max-memory", "lots"},
                             {"--progress", "x"},
                             {"--log-level", "x"},
                             {"--config", "absent.toml"},
                             {"--typo"}}) {
    EXPECT_TRUE(refused(convert("in.tbm", "out.tbm", flags), {"--help"}, 2)) << flags[0];
  }
  for (const Words& words : {Words{},
                             {"convert"},
                             {"batch", "."},
                             {"batch", ".", "out", "--shard", "2/2"},
                             {"verify", "in.tbm", "--max-error", "1"}}) {
    EXPECT_TRUE(refused(run(words), {"--help"}, 2));
  }
  EXPECT_FALSE(fs::exists("out.tbm"));
}

TEST_F(Flags, HelpAndVersion) {
  EXPECT_THAT(run({"-h"}).out, AllOf(HasSubstr("Examples"), HasSubstr("batch SOURCE_DIR")));
  EXPECT_THAT(run({"--version"}).out, testing::MatchesRegex("tb-quant [0-9.]+\n"));
}

TEST_F(Flags, ACommandAfterAFlagIsPointedOut) {
  EXPECT_TRUE(refused(run({"--threads", "2", "batch", "a", "b"}), {"comes before all flags"}, 2));
}

TEST_F(Flags, ManualCompletionAndDocsNameExactlyTheRealFlags) {
  const fs::path root = TBQ_SOURCE_DIR;
  const std::string completion = read_file(root / "apps/tb-quant/completion.bash");
  std::set<std::string> all;
  for (const std::string command : {"", "batch", "inspect", "verify", "evaluate", "dequantize"}) {
    const std::string help = run(command.empty() ? Words{"--help"} : Words{command, "--help"}).out;
    const std::set<std::string> real = flags_in(help.substr(0, help.find("Example")));
    all.insert(real.begin(), real.end());
    std::string offered;
    ASSERT_TRUE(RE2::PartialMatch(
        completion, (command.empty() ? R"(\*)" : command) + R"(\) flags='([^']*)')", &offered));
    EXPECT_EQ(flags_in(offered), real) << command;
  }
  EXPECT_EQ(flags_in(read_file(root / "apps/tb-quant/tb-quant.1")), all);
  EXPECT_EQ(flags_in(read_file(root / "docs/command-line.md")), all);
}

TEST_F(Flags, TheFirstMatchingRuleWinsAndInheritsTheRest) {
  const Words rules = {"--group-size", "32",
                       "--rule",       "lm_head=keep",
                       "--rule",       "(q|up)_proj=int8,group=row",
                       "--rule",       "[nx]orm=INT8",
                       "--rule",       "_proj|a=b=int4, group=64, asymmetric,mse"};
  EXPECT_THAT(convert("in.tbm", "out.tbm", rules + Words{"--dry-run"}).out,
              testing::ContainsRegex("lm_head.weight .* rule 'lm_head=keep'"));
  ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", rules)));
  Words got;
  for (const Blob& blob : TbmFile::read("out.tbm").blobs) {
    got.push_back(blob.entry["dtype"].get<std::string>() + '/' +
                  blob.entry.value("group_size", Json()).dump() +
                  (blob.entry.contains("zp_count") ? "/zp" : ""));
  }
  EXPECT_EQ(got, (Words{"int4/32", "int8/32", "int8/64", "int8/64", "int4/64/zp", "fp32/null"}));
  EXPECT_TRUE(succeeded(run({"verify", "out.tbm", "--model", "in.tbm"})));
}

TEST_F(Flags, BadRules) {
  for (const char* rule : {"a", "=keep", "a=", "a=int5", "(=keep", "a=keep,group=4",
                           "a=int4,group=x", "a=int4,fast", "a=int4,symmetric,asymmetric"}) {
    EXPECT_TRUE(
        refused(convert("in.tbm", "out.tbm", {"--rule", rule}), {std::string("rule '") + rule}, 2));
  }
  EXPECT_TRUE(refused(convert("in.tbm", "out.tbm", {"--rule", "lm_haed=keep"}),
                      {"lm_haed", "matches no tensor"}));
  // Hidden behind an earlier rule is no typo.
  EXPECT_TRUE(
      succeeded(convert("in.tbm", "out.tbm", {"--rule", ".*=int8", "--rule", "lm_head=keep"})));
}

TEST_F(Flags, AConfigFileEqualsItsFlagsHoweverItIsSaved) {
  ASSERT_TRUE(succeeded(convert("in.tbm", "flags.tbm",
                                {"--dtype", "int8", "--group-size", "32", "--rule",
                                 R"(head\.w|#=int4,group=row)", "--rule", R"(\.q_=keep)"})));
  const std::string text =
      "dtype = \"int8\" # why not\ngroup_size = 32\nno-sync = true\nforce = false\nmax-memory = "
      "'1G'\n"
      "rule = [\n  \"head\\\\.w|#=int4,group=row\", # escaped\n  '\\.q_=keep',\n]\n";
  std::string windows = text;
  RE2::GlobalReplace(&windows, "\n", "\r\n");
  std::string wide = "\xFF\xFE";
  for (const char letter : windows) wide += {letter, '\0'};
  for (const std::string& content : {text, "\xEF\xBB\xBF" + windows, wide}) {
    ASSERT_TRUE(succeeded(with_config(content)));
    EXPECT_TRUE(read_file("out.tbm") == read_file("flags.tbm"));
  }
}

TEST_F(Flags, TheCommandLineWinsOverTheConfigFile) {
  ASSERT_TRUE(succeeded(with_config("dtype = 'int8'\nrule = 'typo=keep'\noutput = 'other.tbm'",
                                    {"--dtype", "int4", "--rule", "embed=keep"})));
  EXPECT_EQ(TbmFile::read("out.tbm")["lm_head.weight"].entry["dtype"], "int4");
  write_file("paths.toml", "model = 'in.tbm'\noutput = 'named.tbm'");
  EXPECT_TRUE(succeeded(run({"--config", "paths.toml"})));
  EXPECT_TRUE(fs::exists("named.tbm"));
}

TEST_F(Flags, BadConfigFiles) {
  EXPECT_TRUE(refused(with_config("\ndtpye = 'int8'"), {"flags.toml: line 2", "dtpye"}, 2));
  EXPECT_TRUE(
      refused(with_config("[recipe]\ndtype = 'int8'"), {"flags.toml: line 1", "recipe"}, 2));
  EXPECT_TRUE(refused(with_config("dtype = int8"), {"flags.toml: line 1", "quotes"}, 2));
  EXPECT_TRUE(refused(with_config("dtype = 'int3'"), {"int3"}, 2));
  EXPECT_TRUE(refused(with_config("", {"--report", "flags.toml"}), {"two flags"}, 2));
  EXPECT_TRUE(refused(with_config("force = 'maybe'"), {"force"}, 2));
}

}  // namespace
}  // namespace test
