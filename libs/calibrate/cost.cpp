#include "calibrate/cost.hpp"

#include <fmt/format.h>

#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "calibrate/matrix.hpp"

namespace tbq {
namespace {

// The program, its libraries and their generated code; and each thread's tiles.
constexpr uint64_t kBaseMemory = 64 * kMiB;
constexpr uint64_t kBaseMemoryPerThread = 12 * kMiB;
// The share of a run that is spent on products at their best speed.
constexpr double kEfficiency = 0.65;

double operations_per_second() {
  constexpr size_t kSize = 384;
  std::vector<float> factor(kSize * kSize, 1);
  std::vector<float> product(factor.size());
  const MatrixView square = MatrixView::of(factor.data(), kSize, kSize);
  double fastest = 1;
  for (int round = 0; round < 20; ++round) {
    const Stopwatch watch;
    multiply(square, square, MatrixView::of(product.data(), kSize, kSize));
    fastest = std::min(fastest, watch.seconds());
  }
  return products(kSize, factor.size()) / fastest;
}

}  // namespace

Cost Cost::then(const Cost& next) const {
  return {work + next.work, std::max(memory, next.memory),
          std::max(memory_per_thread, next.memory_per_thread)};
}

uint64_t Cost::memory_with(unsigned threads) const {
  return kBaseMemory + memory + threads * (kBaseMemoryPerThread + memory_per_thread);
}

double Cost::seconds_with(unsigned threads) const {
  return work / (operations_per_second() * kEfficiency * threads);
}

unsigned Cost::threads_within(const Limits& limits, const Model& source) const {
  unsigned threads = resources_for(limits).threads;
  if (limits.max_memory == 0) return threads;
  while (threads > 0 && memory_with(threads) > limits.max_memory) --threads;
  if (threads > 0) return threads;
  fail(source.path,
       fmt::format("running it takes more memory than --max-memory {}",
                   human_size(limits.max_memory)),
       fmt::format("allow at least {}M, or use fewer tokens", ceil_div(memory_with(1), kMiB)));
}

double products(uint64_t rows, uint64_t weights, FloatType type) {
  return static_cast<double>(rows) * static_cast<double>(weights) *
         (type == FloatType::BF16 ? 1 : 2);
}

}  // namespace tbq
