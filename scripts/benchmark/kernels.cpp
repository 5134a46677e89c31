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
    benchmark::DoNotOptimize(quantize(weights, 128, {}, Method::MinMax, out()));
    unpack(bytes.data(), 4, Signedness::Unsigned, codes);
  }

  Quantized out() { return {grids.data(), bytes.data(), Signedness::Unsigned, codes.data()}; }

  std::vector<float> weights = std::vector<float>(kWeights);
  std::vector<Grid> grids = std::vector<Grid>(kWeights);
  std::vector<uint8_t> codes = std::vector<uint8_t>(kWeights);
  std::vector<uint8_t> bytes = std::vector<uint8_t>(kWeights);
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
  const IntegerType integers = {static_cast<unsigned>(state.range(0)), state.range(2) != 0};
  const Method method = state.range(3) != 0 ? Method::Mse : Method::MinMax;
  const auto group = static_cast<size_t>(state.range(1));
  time_kernel(state, [&](Block& block) {
    benchmark::DoNotOptimize(quantize(block.weights, group, integers, method, block.out()));
  });
}
BENCHMARK(quantizing)
    ->ArgNames({"bits", "group", "asymmetric", "mse"})
    ->ArgsProduct({{4}, {32, 100, 128, 4096}, {0, 1}, {0, 1}})
    ->Args({8, 128, 0, 0});

void widening(benchmark::State& state, FloatType type) {
  const std::vector<uint8_t> halves(2 * kWeights, 0x31);
  time_kernel(state, [&](Block& block) { widen(type, halves, block.weights); });
}
BENCHMARK_CAPTURE(widening, fp16, FloatType::F16);
BENCHMARK_CAPTURE(widening, bf16, FloatType::BF16);

void packing(benchmark::State& state) {
  time_kernel(state, [](Block& block) {
    pack(block.codes, 4, Signedness::TwosComplement, block.bytes.data());
  });
}
BENCHMARK(packing);

void hashing_int4(benchmark::State& state) {
  time_kernel(state, [](Block& block) {
    benchmark::DoNotOptimize(hash(Bytes(block.bytes).first(kWeights / 2)));
  });
}
BENCHMARK(hashing_int4);

void decoding(benchmark::State& state) {
  time_kernel(state, [](Block& block) {
    decode(block.codes, 128, block.grids.data(), block.weights.data());
  });
}
BENCHMARK(decoding);

void comparing(benchmark::State& state) {
  time_kernel(state, [](Block& block) {
    benchmark::DoNotOptimize(
        compare(block.weights, block.codes.data(), 128, block.grids.data(), {}, {}));
  });
}
BENCHMARK(comparing);

}  // namespace
}  // namespace tbq
