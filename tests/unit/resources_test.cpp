#include "engine/resources.hpp"

#include "engine/map_choice.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

using Resources = Sandbox;

TEST_F(Resources, TheTightestQuotaOfACgroupAndItsAncestorsCounts) {
  write_file("proc/self/cgroup", "0::/farm/job\n");
  write_file("sys/fs/cgroup/farm/job/cpu.max", "max 100000\n");
  EXPECT_EQ(tbq::cpu_quota("."), std::nullopt);
  write_file("sys/fs/cgroup/farm/cpu.max", "250000 100000\n");
  write_file("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(tbq::cpu_quota("."), 3U);
}

TEST_F(Resources, AVersionOneContainerFindsItsQuotaAtTheTop) {
  write_file("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
  write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(tbq::cpu_quota("."), std::nullopt);
  write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(tbq::cpu_quota("."), 1U);
}

TEST_F(Resources, MemoryWinsOverThreads) {
  EXPECT_EQ(tbq::resources_for({256, 0, 256}).threads, 256U);
  EXPECT_EQ(tbq::resources_for({256, 512 * tbq::kMiB, 256}).threads, 64U);
  EXPECT_EQ(tbq::resources_for({256, 0, 2}).threads, 16U);
  EXPECT_THROW(tbq::resources_for({1, tbq::kMiB}), tbq::Error);
}

TEST_F(Resources, TheDefaultFollowsAffinity) {
  small_llama().write("in.tbm");
  cpu_set_t all;
  cpu_set_t one{};
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  const Result result = convert("in.tbm", "out.tbm", {"--log-level", "debug"});
  sched_setaffinity(0, sizeof all, &all);
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("1 thread in"), HasSubstr("reading"), HasSubstr("quantizing"),
                    HasSubstr("writing"), HasSubstr("waiting")));
}

TEST(MapChoice, ReadsWhileMappingIsSlowAndReturnsWhenItIsFast) {
  tbq::MapChoice choice;
  const auto mapped_of_1000 = [&](double mapping_seconds, double unmapping_seconds) {
    int mapped = 0;
    for (int window = 0; window < 1000; ++window) {
      if (!choice.take_turn()) continue;
      choice.note_window(4 * tbq::kMiB, mapping_seconds, unmapping_seconds);
      ++mapped;
    }
    return mapped;
  };
  const auto large_pages = [&] { return mapped_of_1000(50e-6, 30e-6); };
  const auto small_pages = [&] { return mapped_of_1000(260e-6, 370e-6); };
  const auto from_the_disk = [&] { return mapped_of_1000(2000e-6, 60e-6); };
  EXPECT_EQ(large_pages(), 1000);
  EXPECT_LT(small_pages(), 25);
  EXPECT_GT(large_pages(), 930);
  EXPECT_LT(from_the_disk(), 25);
  EXPECT_GT(large_pages(), 930);
  choice.note_window(4 * tbq::kMiB, 1, 1);
  EXPECT_TRUE(choice.take_turn());
}

}  // namespace
}  // namespace test
