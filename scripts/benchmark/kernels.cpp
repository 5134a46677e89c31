// Each kernel on one block that stays in the cache. Items are weights.
#include <benchmark/benchmark.h>

#include <random>
#include <vector>

#include "base/hash.hpp"
#include "kernels/decode.hpp"
#include "kernels/packing.hpp"
#include "kernels/quantize.hpp"
#include "kernels/widen.hpp"

namespace tbq {
namespace {

constexpr size_t kWeights = 65536;

struct Block {
  Block() {
    std::mt19937 random(1);
    std::normal_distribution<float> normal(0, 0.02F);
    for (float& weight : weights) weight = normal(random);
    benchmark::DoNotOptimize(quantize(weights, 128, {}, Method::MinMax, grids.data(), codes.data()));
  }

  std::vector<float> weights = std::vector<float>(kWeights);
  std::vector<Grid> grids = std::vector<Grid>(kWeights);
  std::vector<uint8_t> codes = std::vector<uint8_t>(kWeights);
  std::vector<uint8_t> bytes = std::vector<uint8_t>(2 * kWeights, 0x31);
};

template <class Kernel>
void time_kernel(benchmark::State& state, const Kernel& kernel) {
  Block block;
  while (state.KeepRunning()) {
    kernel(block);
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(kWeights));
}

void quantizing(benchmark::State& state) {
  const Codebook codebook = {static_cast<unsigned>(state.range(0)), state.range(2) != 0};
  const Method method = state.range(3) != 0 ? Method::Mse : Method::MinMax;
  const auto group = static_cast<size_t>(state.range(1));
  const size_t run = std::max<size_t>(kCachedWeights / group, 1) * group;
  time_kernel(state, [&](Block& block) {
    for (size_t first = 0; first < kWeights; first += run) {
      const Weights weights = Weights(block.weights).subspan(first, std::min(run, kWeights - first));
      benchmark::DoNotOptimize(quantize(weights, group, codebook, method, block.grids.data(), block.codes.data()));
    }
  });
}
BENCHMARK(quantizing)->ArgNames({"bits", "group", "asymmetric", "mse"})
    ->ArgsProduct({{4}, {32, 100, 128, 4096}, {0, 1}, {0, 1}})->Args({8, 128, 0, 0});

void widening(benchmark::State& state, FloatType type) {
  time_kernel(state, [&](Block& block) { widen(type, block.bytes, block.weights); });
}
BENCHMARK_CAPTURE(widening, fp16, FloatType::F16);
BENCHMARK_CAPTURE(widening, bf16, FloatType::BF16);

void packing(benchmark::State& state) {
  time_kernel(state, [](Block& block) { pack(block.codes, 4, Signedness::TwosComplement, block.bytes.data()); });
}
BENCHMARK(packing);

void hashing_int4(benchmark::State& state) {
  time_kernel(state, [](Block& block) { benchmark::DoNotOptimize(hash(Bytes(block.bytes).first(kWeights / 2))); });
}
BENCHMARK(hashing_int4);

void decoding(benchmark::State& state) {
  time_kernel(state, [](Block& block) { decode(block.codes, 128, block.grids.data(), block.weights.data()); });
}
BENCHMARK(decoding);

void comparing(benchmark::State& state) {
  time_kernel(state, [](Block& block) {
    benchmark::DoNotOptimize(compare(block.weights, block.codes.data(), 128, block.grids.data(), {}, {}));
  });
}
BENCHMARK(comparing);

}  // namespace
}  // namespace tbq
