// How many threads, buffers and open models a run may use.
#pragma once

#include <optional>

#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace tbq {

// The most that one thread's scratch, input window and pieces take.
inline constexpr uint64_t kMemoryPerThread = 8 * kMiB;
inline constexpr unsigned kMostThreads = 4096;

// 0 leaves the choice open.
struct Limits {
  unsigned threads = 0;
  uint64_t max_memory = 0;
  unsigned cpus = 0;  // Lets a small machine run the graph as a large one would.
};

struct Resources {
  unsigned threads = 1;
  size_t pieces = 1;
  size_t open_models = 1;
  bool map_input = false;
};

// Throws a usage error for limits that cannot be met.
Resources resources_for(const Limits& limits);

// The CPUs' worth of time that this process's cgroups allow, rounded up, if they limit it.
// `root` is the folder that holds proc and sys.
std::optional<unsigned> cpu_quota(const fs::path& root = "/");

}  // namespace tbq
