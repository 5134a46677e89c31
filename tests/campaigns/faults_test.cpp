// Makes every call of one kind fail in turn, until a run has no such call left.
#include <algorithm>
#include <iostream>

#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

class Faults : public Sandbox {
 protected:
  // `models` are the outputs under "out" that must each be wholly old or wholly new.
  // Each kind of call must be met, except those that are `unused`.
  static void fail_everything(const Words& command, const Words& models, const Words& unused,
                              const std::string& always = "") {
    fs::create_directories("out");
    ASSERT_TRUE(succeeded(run(command + Words{"--method", "mse", "--rule", "attn=keep"})));
    fs::copy("out", "old", fs::copy_options::recursive);
    ASSERT_TRUE(succeeded(run(command)));
    fs::rename("out", "new");

    const std::string error = std::to_string(EIO);
    const std::string interrupt = std::to_string(EINTR);
    size_t runs = 0;
    for (const auto& [call, action] :
         std::vector<std::pair<std::string, std::string>>{{"read", error},
                                                          {"write", error},
                                                          {"sync", error},
                                                          {"rename", error},
                                                          {"exchange", error},
                                                          {"reserve", error},
                                                          {"open", error},
                                                          {"close", error},
                                                          {"map", error},
                                                          {"lock", error},
                                                          {"read", "short"},
                                                          {"write", "short"},
                                                          {"read", interrupt},
                                                          {"write", interrupt}}) {
      for (size_t turn = 1;;
           turn += call == "sync" || call == "rename" ? 1 : rounds(5, 1), ++runs) {
        fs::remove_all("out");
        fs::copy("old", "out", fs::copy_options::recursive);
        const std::string faults =
            (testing::Message() << call << ':' << turn << ':' << action << ' ' << always)
                .GetString();
        SCOPED_TRACE(faults);
        const Result result = run(command, {faults});
        if (occurrences(result.err, "[fault]") == 0) {
          EXPECT_TRUE(turn > 1 || std::ranges::contains(unused, call)) << "it never fired";
          break;
        }
        ASSERT_TRUE(result.status == 0 ||
                    (action == error && refused(result, {"[error]", "Input/output error"})))
            << result.err;
        const bool lost_a_record = occurrences(result.err, "the next run will not know") > 0;
        ASSERT_TRUE(result.status == 1 || action != error || lost_a_record ||
                    (call != "write" && call != "sync"));
        for (const std::string& model : models) {
          const auto now = read_tree("out/" + model);
          ASSERT_TRUE(now == read_tree("new/" + model) ||
                      (result.status == 1 && now == read_tree("old/" + model)))
              << model;
        }
        ASSERT_EQ(count_temporaries("out"), 0U);
      }
    }
    std::cout << runs << " faults injected\n";
  }
};

TEST_F(Faults, InATbmConversion) {
  small_llama(400).write("in.tbm");
  fail_everything({"--model", "in.tbm", "--output", "out/a.tbm"}, {"a.tbm"}, {"exchange"});
}

TEST_F(Faults, InACheckpointConversion) {
  tiny_llama("fp32", 128, 1024).write("in", 2);
  fail_everything({"--model", "in", "--output", "out/a"}, {"a"}, {});
}

TEST_F(Faults, InAGgufConversion) {
  gguf_llama(1, 16384).write_split("in", 2);
  fail_everything({"in-00001-of-00002.gguf", "out/a.gguf"}, {"a.gguf"}, {"exchange"});
}

TEST_F(Faults, OnAFileSystemLikeNfs) {
  tiny_llama("fp32", 128, 1024).write("in");
  fail_everything({"--model", "in", "--output", "out/a"}, {"a"}, {},
                  fault("exchange", 0, EINVAL) + ' ' + fault("reserve", 0, EOPNOTSUPP) + ' ' +
                      fault("map", 0, ENODEV));
}

TEST_F(Faults, InAnOverlaysLowerLayer) {
  tiny_llama().write("in", 2);
  fail_everything({"--model", "in", "--output", "out/a"}, {"a"}, {"map"},
                  fault("exchange", 0, EXDEV));
}

TEST_F(Faults, InABatch) {
  small_llama(32).write("src/a.tbm");
  small_llama(200).write("src/deep/b.tbm");
  tiny_llama().write("src/c");
  fail_everything({"batch", "src", "out"}, {"a.tbm", "deep/b.tbm", "c"}, {});
}

}  // namespace
}  // namespace test
