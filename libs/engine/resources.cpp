#include "engine/resources.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <tbb/info.h>

#include <algorithm>
#include <fstream>

#include "base/text.hpp"

namespace tbq {
namespace {

// Unmapping interrupts every other running thread, which on many cores costs more than a copy.
constexpr unsigned kMostThreadsThatMap = 8;
// Enough to cover slow reads. Any more would spend the CPUs on looking for work.
constexpr uint64_t kMostThreadsPerCpu = 8;
// Models that only wait for their sync need no thread, so more may be open than are worked on.
constexpr size_t kModelsAwaitingSync = 32;
constexpr rlim_t kFilesPerModel = 8;
constexpr rlim_t kSpareFiles = 16;

// Version 2 has "quota period" in one file, version 1 a file for each. No limit is "max" or -1.
std::optional<unsigned> quota_of(const fs::path& group) {
  std::string quota;
  std::string period;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  const uint64_t time = parse_unsigned(quota).value_or(0);
  const uint64_t span = parse_unsigned(period).value_or(0);
  if (time == 0 || span == 0) return std::nullopt;
  return static_cast<unsigned>(std::min<uint64_t>(ceil_div(time, span), kMostThreads));
}

// A thread's stack and its arena of the C library's heap take address space far beyond their use.
uint64_t most_threads_in_address_space() {
  constexpr uint64_t kAddressesPerThread = 128 * kMiB;
  rlimit space{};
  ::getrlimit(RLIMIT_AS, &space);
  return std::max<uint64_t>(space.rlim_cur / kAddressesPerThread, 1);
}

size_t most_open_models() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return (std::max(files.rlim_cur, kSpareFiles + kFilesPerModel) - kSpareFiles) / kFilesPerModel;
}

}  // namespace

std::optional<unsigned> cpu_quota(const fs::path& root) {
  std::optional<unsigned> least;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, name; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, name);) {
    if (!controllers.empty() && !(',' + controllers + ',').contains(",cpu,")) {
      continue;
    }
    const fs::path mount = root / (controllers.empty() ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // Every ancestor limits it too, and a container sees its own group at the top.
    for (fs::path group = fs::path(name).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of(mount / group)) {
        least = std::min(*quota, least.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return least;
}

Resources resources_for(const Limits& limits) {
  if (limits.max_memory != 0 && limits.max_memory < kMemoryPerThread) {
    fail_usage(fmt::format("the memory limit must be at least {}", human_size(kMemoryPerThread)));
  }
  if (limits.threads > kMostThreads) {
    fail_usage(fmt::format("the thread count must be at most {}", kMostThreads));
  }
  const auto cpus =
      limits.cpus != 0 ? limits.cpus : static_cast<unsigned>(tbb::info::default_concurrency());
  uint64_t threads =
      limits.threads != 0 ? limits.threads : std::min(cpus, cpu_quota().value_or(cpus));
  threads = std::min({threads, kMostThreadsPerCpu * cpus, most_threads_in_address_space()});
  if (limits.max_memory != 0) threads = std::min(threads, limits.max_memory / kMemoryPerThread);

  Resources resources;
  resources.threads = static_cast<unsigned>(threads);
  resources.pieces = 2 * threads;
  resources.open_models = std::min(2 * threads + kModelsAwaitingSync, most_open_models());
  // A window and the scratch that wide rows need could together pass a thread's share.
  resources.map_input =
      std::min<uint64_t>(threads, cpus) <= kMostThreadsThatMap &&
      (limits.max_memory == 0 || limits.max_memory >= 2 * threads * kMemoryPerThread);
  return resources;
}

}  // namespace tbq
