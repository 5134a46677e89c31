#include <csignal>
#include <pugixml.hpp>

#include "support/sandbox.hpp"

namespace test {
namespace {

class Batch : public Sandbox {
 protected:
  Batch() {
    small_llama(32, 1).write("src/a.tbm");
    small_llama(32, 2).write("src/deep/er/b.TBM");
    small_llama(64, 3).write("src/c.tbm");
  }

  static Result batch(const Words& flags = {}, const Launch& launch = {}) {
    return run(Words{"batch", "src", "out"} + flags, launch);
  }

  static Words converted(const Words& flags = {}) {
    EXPECT_TRUE(succeeded(batch(flags + Words{"--report", "report.json"})));
    Words names;
    const Json report = Json::parse(read_file("report.json"));
    for (const Json& model : report["models"]) {
      if (model["status"] == "converted") names.push_back(model["model"]);
    }
    return names;
  }
};

TEST_F(Batch, MirrorsTheTreeWithTheBytesOfSingleConversions) {
  const std::string odd = "-odd \n\x1b\xFF<&>.tbm";
  fs::create_symlink("a.tbm", "src/" + odd);
  fs::create_directory_symlink("..", "src/deep/loop");
  fs::create_symlink("self", "src/self");
  for (const char* name : {"src/notes.txt", "src/._a.tbm", "src/.no_exist/abc/model.safetensors"}) {
    write_file(name, "not a model");
  }
  const Result result = batch();
  ASSERT_TRUE(succeeded(result));
  EXPECT_THAT(result.err, Not(HasSubstr("\x1b")));
  const auto tree = read_tree("out");
  EXPECT_EQ(tree.size(), 4U);
  for (const auto& [name, content] : tree) {
    ASSERT_TRUE(succeeded(convert("src/" + name, "single.tbm", {"--force"})));
    EXPECT_TRUE(content == read_file("single.tbm")) << name;
  }
  EXPECT_THAT(batch().out, HasSubstr("4 up to date"));
}

TEST_F(Batch, SkipsQuantizedModelsAndItsOwnOutputFolder) {
  convert("src/a.tbm", "src/done.tbm");
  EXPECT_THAT(run({"batch", "src", "src/out"}).err,
              HasSubstr("done.tbm: skipped, already quantized"));
  EXPECT_THAT(run({"batch", "src", "src/out"}).out,
              HasSubstr("4 models: 0 converted, 3 up to date, 1 skipped"));
}

TEST_F(Batch, FindingNothingIsAnError) {
  fs::create_directory("none");
  EXPECT_TRUE(refused(run({"batch", "none", "out"}), {"no model"}));
  EXPECT_TRUE(refused(run({"batch", "absent", "out"}), {"absent", "No such file"}));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(Batch, RefusesPlansThatWouldDestroySomething) {
  const auto before = read_tree("src");
  EXPECT_TRUE(refused(run({"batch", "src", "src", "--force"}), {"is or contains the input"}));
  fs::create_directories("out");
  fs::create_hard_link("src/c.tbm", "out/a.tbm");
  EXPECT_TRUE(refused(batch({"--force"}), {"is or contains the input"}));
  fs::remove("out/a.tbm");
  write_file("out/c.tbm", "");
  fs::create_symlink("c.tbm", "out/a.tbm");
  EXPECT_TRUE(refused(batch({"--force"}), {"also the output of"}));
  fs::remove("out/a.tbm");
  fs::create_directory_symlink("..", "out/deep");
  EXPECT_TRUE(refused(batch({"--force"}), {"leads out of"}));
  EXPECT_TRUE(read_tree("src") == before);
}

TEST_F(Batch, ConflictsAreFoundBehindLinksAndDots) {
  fs::create_directories("out");
  fs::create_symlink("../elsewhere.tbm", "out/a.tbm");
  for (const char* output : {"out", "./out/", "src/../out/.", "absent/../out"}) {
    EXPECT_TRUE(refused(run({"batch", "src", output, "--force"}), {"leads out of"})) << output;
  }
  fs::remove("out/a.tbm");
  small_llama(32, 4).write("out/c.tbm/inner");
  fs::create_symlink("../out/c.tbm/inner", "src/link.tbm");
  EXPECT_TRUE(refused(batch({"--force"}), {"c.tbm", "contains the input src/link.tbm"}));
}

TEST_F(Batch, ABadModelFailsAloneAndIsReported) {
  write_file("src/<cut>.tbm", read_file("src/a.tbm").substr(0, 9000));
  TbmFile{{dense("w", {2, 2}, {0, NAN, 0, 0})}}.write("src/nan.tbm");
  fs::create_symlink("gone", "src/link.tbm");
  fs::create_symlink("loop.tbm", "src/loop.tbm");
  const Result result = batch({"--report", "report.XML"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, AllOf(HasSubstr("3 converted"), HasSubstr("4 failed"),
                                HasSubstr("<cut>.tbm: truncated"), HasSubstr("NaN")));
  EXPECT_EQ(read_tree("out").size(), 3U);
  pugi::xml_document report;
  ASSERT_TRUE(report.load_file("report.XML"));
  EXPECT_EQ(report.select_nodes("/testsuites/testsuite[@tests=7][@failures=4]/testcase").size(),
            7U);
  EXPECT_THAT(report.select_node("//testcase[@name='<cut>.tbm']/failure").node().text().get(),
              HasSubstr("truncated"));
}

TEST_F(Batch, AFolderThatLacksItsWeightsFails) {
  const std::string config = tiny_llama().config.dump();
  write_file("src/half/config.json", config);
  write_file("src/lora/adapter_config.json", "{}");
  write_file("src/program/config.json", R"({"port": 80})");
  tiny_llama().write("src/run");
  write_file("src/run/checkpoint-9/config.json", config);
  write_file("src/run/onnx/config.json", config);
  write_file("src/run/onnx/model.onnx", "an export");
  write_file("src/deep/config.json", config);
  const Result result = batch({"--report", "report.json"});
  EXPECT_TRUE(refused(result, {"src/half: it has a model's config.json", "only an adapter"}));
  std::map<std::string, std::string> statuses;
  const Json report = Json::parse(read_file("report.json"));
  for (const Json& model : report["models"]) {
    if (model["status"] != "converted") statuses[model["model"]] = model["status"];
  }
  EXPECT_EQ(statuses, (std::map<std::string, std::string>{{"deep", "skipped"},
                                                          {"half", "failed"},
                                                          {"lora", "failed"},
                                                          {"run/checkpoint-9", "failed"}}));
  EXPECT_TRUE(fs::exists("out/run/model.safetensors"));
}

TEST_F(Batch, AnInterruptFailsTheReport) {
  Process process({"batch", "src", "out", "--threads", "1", "--report", "report.xml"},
                  {"write:1:stop"});
  process.wait_until_stopped();
  process.send(SIGINT);
  EXPECT_EQ(process.finish().status, -SIGINT);
  EXPECT_THAT(read_file("report.xml"), HasSubstr(R"(failures="3" errors="0")"));
}

TEST_F(Batch, ASyncedRunSyncsWhatAnUnsyncedOneLeft) {
  ASSERT_TRUE(succeeded(batch({"--no-sync"})));
  EXPECT_EQ(occurrences(batch({}, {fault("sync", 0, EIO)}).err, "cannot sync"), 3U);
  EXPECT_THAT(batch().out, HasSubstr("3 up to date"));
  EXPECT_TRUE(succeeded(batch({}, {fault("sync", 0, EIO)})));
}

TEST_F(Batch, AModelWhoseRecordCannotBeWrittenIsStillConverted) {
  const Result result = batch({"--threads", "1", "--no-sync"}, {fault("rename", 2, EIO)});
  EXPECT_TRUE(refused(result, {"[warning] a.tbm is done"}, 0));
  EXPECT_EQ(converted(), Words{"a.tbm"});
}

TEST_F(Batch, AFullDiskStopsItOnce) {
  const Result result = batch({}, {fault("reserve", 0, ENOSPC)});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(occurrences(result.err, "No space"), 1U);
  EXPECT_THAT(result.out, HasSubstr("1 failed, 2 not run because the disk is full"));
  EXPECT_EQ(count_temporaries("out"), 0U);
}

TEST_F(Batch, ASecondRunWritesNothingAndReadsOnlyItsRecords) {
  ASSERT_TRUE(succeeded(batch()));
  // Each of the three is read twice: for the progress's total, and in its turn.
  const Result again = batch({}, {"write:1:short rename:1:short map:1:short read:7:short"});
  EXPECT_THAT(again.out, HasSubstr("3 up to date"));
  EXPECT_THAT(again.err, Not(HasSubstr("[fault]")));
}

TEST_F(Batch, RedoesWhatChanged) {
  ASSERT_EQ(converted().size(), 3U);
  const auto date = fs::last_write_time("src/a.tbm");
  small_llama(32, 9).write("src/a.tbm");  // A fine-tune of the same size and date.
  fs::last_write_time("src/a.tbm", date);
  EXPECT_EQ(converted(), Words{"a.tbm"});
  const auto right = read_tree("out");
  for (const size_t size : {0U, 10U, 9000U}) {
    fs::resize_file("out/c.tbm", size);
    fs::remove("out/a.tbm");
    EXPECT_EQ(converted(), (Words{"a.tbm", "c.tbm"}));
    EXPECT_TRUE(read_tree("out") == right);
  }
  small_llama(48).write("src/a.tbm");  // Other tensors: only the record allows this replacement.
  EXPECT_EQ(converted(), Words{"a.tbm"});
  EXPECT_EQ(converted({"--threads", "1", "--group-size", "128"}), Words{});
  EXPECT_EQ(converted({"--method", "mse"}).size(), 3U);
  EXPECT_EQ(converted({"--method", "mse", "--force"}).size(), 3U);
}

TEST_F(Batch, RedoesWhatIsInDoubt) {
  ASSERT_EQ(converted({"--no-sync"}).size(), 3U);
  for (const auto& entry : fs::directory_iterator("out/.tb-quant")) {
    Json record = Json::parse(read_file(entry));
    if (record["model"] == "a.tbm") record["boot"] = "before the power cut";
    write_file(entry, record["model"] == "c.tbm" ? "{\"files\":" : record.dump());
  }
  EXPECT_EQ(converted(), (Words{"a.tbm", "c.tbm"}));
}

TEST_F(Batch, AFilePutInPlaceOfOursIsNotOurs) {
  ASSERT_TRUE(succeeded(batch()));
  write_file("out/a.tbm", "somebody's work");
  EXPECT_TRUE(refused(batch(), {"a.tbm", "--force"}));
  EXPECT_EQ(read_file("out/a.tbm"), "somebody's work");
  // Smaller than ours, and with the same first blob.
  TbmFile{{TbmFile::read("out/c.tbm").blobs[0]}}.write("out/c.tbm");
  EXPECT_TRUE(refused(batch(), {"c.tbm", "--force"}));
}

TEST_F(Batch, NeitherAnEditNorAStaleCheckpointGoesUnnoticed) {
  tiny_llama().write("src/run");
  ASSERT_TRUE(succeeded(batch()));
  fs::resize_file("out/run/config.json", 20);
  EXPECT_EQ(converted(), Words{"run"});
  write_file("out/run/tokenizer.json", "mended by hand");
  EXPECT_TRUE(refused(batch(), {"'tokenizer.json' in it has been edited"}));
  tiny_llama().write("src/run/checkpoint-1");
  EXPECT_TRUE(refused(batch(), {"out/run, which is a checkpoint itself"}));
  EXPECT_EQ(read_file("out/run/tokenizer.json"), "mended by hand");
}

TEST_F(Batch, ClearsOnlyADeadRunsTemporaries) {
  Process living({"batch", "src", "out", "--threads", "1"}, {"write:1:stop"});
  living.wait_until_stopped();
  const size_t its_own = count_temporaries("out");
  {
    const Process doomed({"batch", "src", "out"}, {"write:1:stop"});
    doomed.wait_until_stopped();
  }
  ASSERT_GT(count_temporaries("out"), its_own);
  EXPECT_TRUE(succeeded(batch()));
  EXPECT_THAT(count_temporaries("out"), AllOf(testing::Gt(0U), testing::Le(its_own)));
  const auto right = read_tree("out");
  EXPECT_TRUE(succeeded(living.finish()));
  EXPECT_TRUE(read_tree("out") == right);
  EXPECT_EQ(count_temporaries("out"), 0U);
}

TEST_F(Batch, OneSlowSyncDelaysNoOtherModelAndTheHeartbeatGoesOn) {
  const Result result = batch({"--threads", "1"}, {"sync:1:slow"});
  ASSERT_TRUE(succeeded(result));
  EXPECT_THAT(result.err, testing::ContainsRegex("progress: .* 2/3 models"));
}

TEST_F(Batch, AModelIsPublishedAsSoonAsItIsDone) {
  for (const char* name : {"src/x.tbm", "src/y.tbm", "src/z.tbm"}) small_llama(400).write(name);
  const std::string log = batch({"--threads", "1", "--no-sync"}).err;
  EXPECT_THAT(log,
              AllOf(HasSubstr("[4/6] x.tbm"), HasSubstr("[5/6] y.tbm"), HasSubstr("[6/6] z.tbm")));
}

TEST_F(Batch, ManyModelsNeedFewOpenFiles) {
  const std::string model = TbmFile{{random_matrix("w", 4, 4)}}.bytes();
  const size_t count = rounds(500, 10000);
  for (size_t index = 3; index < count; ++index) {
    write_file("src/many/" + std::to_string(index) + ".tbm", model);
  }
  const Result result = batch({"--threads", "64"}, {.limits = {{RLIMIT_NOFILE, rounds(64, 256)}}});
  EXPECT_TRUE(succeeded(result));
  EXPECT_EQ(read_tree("out").size(), count);
}

TEST_F(Batch, ShardsPartitionTheModelsBySizeWhateverIsDone) {
  small_llama(32, 4).write("src/d.tbm");
  EXPECT_EQ(converted({"--shard", "1/2", "--dry-run"}), (Words{"a.tbm", "d.tbm", "deep/er/b.TBM"}));
  EXPECT_FALSE(fs::exists("out"));
  EXPECT_EQ(converted({"--shard", "0/2"}), Words{"c.tbm"});
  EXPECT_EQ(converted({"--shard", "1/2"}), (Words{"a.tbm", "d.tbm", "deep/er/b.TBM"}));
  EXPECT_EQ(converted({"--shard", "8/9"}), Words{});
  EXPECT_EQ(converted(), Words{});
}

TEST_F(Batch, ARuleMustMatchInSomeSourceWhateverIsLeftToDo) {
  TbmFile{{random_matrix("rare", 4, 4)}}.write("src/z.tbm");
  EXPECT_TRUE(refused(batch({"--rule", "rear=keep"}), {"matches no tensor"}));
  EXPECT_EQ(converted({"--rule", "rare=keep", "--shard", "0/4"}), Words{"c.tbm"});
  EXPECT_EQ(converted({"--rule", "rare=keep"}).size(), 3U);
  EXPECT_EQ(converted({"--rule", "rare=keep"}), Words{});
}

TEST_F(Batch, NestedCheckpointsGetOutputsThatDoNotNest) {
  tiny_llama().write("src/run");
  tiny_llama().write("src/run/checkpoint-500", 2);
  tiny_llama().write("src/plain");
  EXPECT_EQ(converted().size(), 6U);
  for (const char* name : {"out/run/_model", "out/run/checkpoint-500", "out/plain"}) {
    EXPECT_TRUE(succeeded(run({"verify", name})));
  }
  EXPECT_EQ(read_tree("out/run/_model").size(), 3U);
  EXPECT_EQ(converted(), Words{});
  write_file("src/plain/chat_template.jinja", "new");
  fs::resize_file("out/run/_model/model.safetensors", 100);
  EXPECT_EQ(converted(), (Words{"plain", "run"}));
}

}  // namespace
}  // namespace test
