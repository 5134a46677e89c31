// Hosts that limit threads and memory, and file systems that lack features.
#include <fcntl.h>

#include <csignal>
#include <set>

#include "support/sandbox.hpp"

namespace test {
namespace {

class Host : public Sandbox {
 protected:
  Host() { small_llama(256).write("in.tbm"); }

  static void write_many_tensors(size_t count) {
    CheckpointFiles model = tiny_llama();
    for (size_t index = 0; index < count; ++index) {
      model.arrays["extra." + std::to_string(index)] = {"U8", {1}, "x"};
    }
    model.write("many");
  }
};

TEST_F(Host, TheWorkGoesOnWithTheThreadsThatCanBeHad) {
  ASSERT_TRUE(succeeded(convert("in.tbm", "expected.tbm")));
  for (const int first_refused : {1, 2, 4}) {
    const Result result = convert("in.tbm", "out.tbm", {"--threads", "16", "--log-level", "debug"},
                                  {fault("thread", -first_refused, EAGAIN)});
    EXPECT_TRUE(refused(result, {first_refused == 4 ? "3 threads in" : "1 thread in"}, 0));
    EXPECT_TRUE(read_file("out.tbm") == read_file("expected.tbm"));
  }
}

TEST_F(Host, ALimitOnMemoryEndsCleanlyOrNotAtAll) {
  if (kIsSanitized) GTEST_SKIP();
  EXPECT_TRUE(succeeded(
      convert("in.tbm", "out.tbm", {"--threads", "16"}, {.limits = {{RLIMIT_AS, 400'000'000}}})));
  write_many_tensors(60000);
  std::set<int> statuses;
  for (rlim_t megabytes = 40; megabytes < 400; megabytes += megabytes / 4) {
    fs::remove_all("out");
    const Result result = convert("many", "out", {}, {.limits = {{RLIMIT_AS, megabytes << 20}}});
    EXPECT_TRUE(result.status == 0 || refused(result, {"out of memory"}))
        << megabytes << result.err;
    EXPECT_EQ(count_temporaries("."), 0U);
    statuses.insert(result.status);
  }
  EXPECT_EQ(statuses, (std::set{0, 1}));
}

TEST_F(Host, MaxMemoryBoundsThePeak) {
  if (kIsSanitized) GTEST_SKIP();
  small_llama(8).write("tiny.tbm");
  small_llama(1400).write("large.tbm");
  const auto peak_kib = [](const std::string& model, const Words& flags) {
    Process process(
        Words{"--model", model, "--output", "out", "--force", "--threads", "16"} + flags,
        {"rename:1:stop"});
    process.wait_until_stopped();
    const size_t peak = process.peak_kib();
    EXPECT_TRUE(succeeded(process.finish()));
    return peak;
  };
  const size_t program = peak_kib("tiny.tbm", {"--max-memory", "8M"});
  EXPECT_LT(peak_kib("large.tbm", {"--max-memory", "0.0079G"}), program + 8192);
  EXPECT_LT(peak_kib("large.tbm", {"--max-memory", "16 MiB"}), program + 16384);
  EXPECT_GT(peak_kib("large.tbm", {}), program + 8192) << "the model is too small to show a bound";
}

TEST_F(Host, AFileSystemMayRefuseToReserveInAnyOfItsWays) {
  for (const int code : {EOPNOTSUPP, ENOSYS, EINVAL}) {
    EXPECT_TRUE(succeeded(convert("in.tbm", "out.tbm", {}, {fault("reserve", 0, code)})));
  }
}

TEST_F(Host, AConfigMayComeThroughAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  ASSERT_EQ(::write(ends[1], "dtype='int8'", 12), 12);
  ::close(ends[1]);
  EXPECT_TRUE(
      succeeded(convert("in.tbm", "out.tbm", {"--config", "/dev/fd/" + std::to_string(ends[0])})));
  ::close(ends[0]);
  EXPECT_EQ(TbmFile::read("out.tbm").blobs[0].entry["dtype"], "int8");
}

TEST_F(Host, EventsThatCannotBeWrittenAreAnError) {
  const int full = ::open("/dev/full", O_WRONLY | O_CLOEXEC);
  EXPECT_TRUE(
      refused(convert("in.tbm", "out.tbm", {"--progress", "json"}, {.out = full}), {"No space"}));
  ::close(full);
}

TEST_F(Host, AHeaderMayBeAsLargeAsItsFormatAllows) {
  const CheckpointFiles model = tiny_llama();
  model.write("in");
  write_file("in/model.safetensors", safetensors_bytes(model.arrays, [](Json& header) {
               header["__metadata__"]["notes"] = std::string(size_t{34} << 20, 'n');
             }));
  EXPECT_TRUE(succeeded(convert("in", "out", {"--no-sync"})));
}

// The file is sparse, and far too large to read within the test's time.
TEST_F(Host, PlanningStopsAtAnInterruptAndADryRunHashesNothing) {
  tiny_llama().write("in");
  fs::resize_file("in/tokenizer.json", uint64_t{8} << 40);
  EXPECT_TRUE(succeeded(convert("in", "out", {"--dry-run"})));
  Process process({"--model", "in", "--output", "out"}, {"read:100:stop"});
  process.wait_until_stopped();
  process.send(SIGINT);
  EXPECT_EQ(process.finish().status, -SIGINT);
}

TEST_F(Host, ThousandsOfRulesEachFindTheirTensor) {
  TbmFile model;
  std::string config = "rule = [\n";
  for (int index = 0; index < 3000; ++index) {
    model.blobs.push_back(random_matrix("layers." + std::to_string(index) + ".weight", 2, 2));
    config += R"('layers\.)" + std::to_string(index) + R"(\.weight$=int)" +
              (index % 3 == 0 ? "8',\n" : "4',\n");
  }
  model.write("in.tbm");
  write_file("rules.toml", config + "]");
  ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", {"--config", "rules.toml"})));
  const TbmFile result = TbmFile::read("out.tbm");
  for (size_t index = 0; index < 3000; ++index) {
    ASSERT_EQ(result.blobs[index].entry["dtype"], index % 3 == 0 ? "int8" : "int4");
  }
}

}  // namespace
}  // namespace test
