// The solver's stored bytes, judged under an H that the test works out itself.
#include <gtest/gtest.h>

#include <csignal>
#include <random>
#include <thread>

#include "calibrate/solve/panel.hpp"
#include "codecs/blocks/blocks.hpp"
#include "codecs/integers.hpp"
#include "engine/parallel.hpp"

namespace tbq {
namespace {

constexpr size_t kRows = 8;
constexpr size_t kColumns = 256;
constexpr size_t kTokens = 320;
constexpr Dimensions kTensor = {kRows * kColumns, kColumns};
constexpr Damping kDamping = {0.01F, 0};
using Floats = std::vector<float>;

Floats gaussian(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Floats values(count);
  for (float& value : values) value = normal(random);
  return values;
}

// Neighbours go together, so that one column can make up for another.
Floats correlated_inputs() {
  Floats inputs = gaussian(kTokens * kColumns, 1);
  for (size_t at = 1; at < inputs.size(); ++at) inputs[at] += 0.9F * inputs[at - 1];
  return inputs;
}

std::vector<CodecPtr> codecs() {
  std::vector<CodecPtr> all = {blocks::q4_0(), blocks::q4_1(),   blocks::q5_0(),   blocks::q5_1(),
                               blocks::q8_0(), blocks::q2_k(),   blocks::q3_k(),   blocks::q4_k(),
                               blocks::q5_k(), blocks::iq4_nl(), blocks::iq4_xs(), blocks::q6_k()};
  for (const bool asymmetric : {false, true}) {
    all.push_back(integer_codec({4, asymmetric, FloatType::BF16, true}, 32, Packing::Rows));
    all.push_back(integer_codec({8, asymmetric, FloatType::F16, true}, 256, Packing::Rows));
  }
  return all;
}

struct Stored {
  explicit Stored(const Codec& codec) {
    for (size_t part = 0; part < kParts; ++part) {
      memory[part].resize(codec.bytes(kTensor, kTensor.count)[part]);
      parts[part] = memory[part];
    }
  }

  Floats decoded(const Codec& codec) const {
    Floats weights(kTensor.count);
    Scratch scratch;
    codec.decode({kTensor, {0, kTensor.count}, {parts[0], parts[1], parts[2]}}, weights, scratch);
    return weights;
  }

  PerPart<std::vector<uint8_t>> memory;
  PerPart<MutableBytes> parts;
};

// Checks that the panel reports the weights that it has stored.
Floats solved(const Codec& codec, const Floats& weights, const Statistics& statistics) {
  Panel panel(statistics, kRows);
  std::ranges::copy(weights, panel.weights().begin());
  panel.aim_at_inputs(codec.largest_weight());
  const Stored stored(codec);
  panel.solve(codec, kTensor, stored.parts);
  Floats decoded = stored.decoded(codec);
  for (size_t at = 0; at < decoded.size(); ++at) {
    if (std::abs(decoded[at] - panel.weights()[at]) < 1e-4F) continue;
    ADD_FAILURE() << codec.name() << " stores " << decoded[at] << " for " << panel.weights()[at];
    break;
  }
  return decoded;
}

Floats rounded(const Codec& codec, const Floats& weights, const Statistics& statistics) {
  const Stored stored(codec);
  Scratch scratch;
  EXPECT_TRUE(codec.encode({kTensor, 0, weights, statistics.importance}, Method::Mse, stored.parts,
                           scratch));
  return stored.decoded(codec);
}

double output_error(const Floats& weights, const Floats& inputs, const Floats& other_weights,
                    const Floats& other_inputs) {
  double sum = 0;
  for (size_t token = 0; token < inputs.size(); token += kColumns) {
    for (size_t row = 0; row < weights.size(); row += kColumns) {
      double gap = 0;
      for (size_t at = 0; at < kColumns; ++at) {
        gap += double{weights[row + at]} * inputs[token + at] -
               double{other_weights[row + at]} * other_inputs[token + at];
      }
      sum += gap * gap;
    }
  }
  return sum;
}

void measure(Statistics& statistics, Floats inputs, Floats aims) {
  with_threads(2, [&] {
    statistics.measure(MatrixView::of(inputs.data(), kTokens, kColumns),
                       MatrixView::of(aims.data(), kTokens, kColumns), kDamping);
  });
}

TEST(Solver, BeatsRoundingInEveryCodec) {
  const Floats weights = gaussian(kTensor.count, 2);
  const Floats inputs = correlated_inputs();
  Statistics statistics;
  measure(statistics, inputs, inputs);
  for (const CodecPtr& codec : codecs()) {
    EXPECT_LT(output_error(weights, inputs, solved(*codec, weights, statistics), inputs),
              0.4 * output_error(weights, inputs, rounded(*codec, weights, statistics), inputs))
        << codec->name();
  }
}

TEST(Solver, SignalsLeaveProductsUnharmed) {
  constexpr size_t kSide = 64;
  constexpr size_t kDepth = 2560;
  Floats ones(kSide * kDepth, 1);
  const auto before = std::signal(SIGUSR1, [](int) {});
  {
    const std::jthread sender([target = pthread_self()](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        pthread_kill(target, SIGUSR1);
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    });
    for (int round = 0; round < 500; ++round) {
      Floats product(kSide * kSide);
      multiply(MatrixView::of(ones.data(), kSide, kDepth),
               MatrixView::of(ones.data(), kDepth, kSide),
               MatrixView::of(product.data(), kSide, kSide));
      EXPECT_EQ(std::ranges::count(product, float{kDepth}), kSide * kSide);
    }
  }
  static_cast<void>(std::signal(SIGUSR1, before));
}

TEST(Solver, MakesUpForEarlierErrors) {
  const Floats weights = gaussian(kTensor.count, 2);
  const Floats inputs = correlated_inputs();
  Floats shrunk = inputs;
  for (float& input : shrunk) input *= 0.8F;
  Statistics statistics;
  measure(statistics, shrunk, inputs);
  EXPECT_LT(output_error(weights, inputs, solved(*blocks::q8_0(), weights, statistics), shrunk),
            0.25 * output_error(weights, inputs, weights, shrunk));
}

TEST(Solver, HostileInputsGiveWeightsNearTheOriginals) {
  const Floats weights = gaussian(kTensor.count, 2);
  const std::vector<std::function<float(size_t, float)>> changes = {
      [](size_t, float) { return 0.0F; },
      [](size_t at, float input) { return at % 3 == 0 ? 0 : input; },
      [](size_t, float) { return 1.0F; },
      [](size_t at, float input) { return at % kColumns < 2 ? 1e15F : input; },
      [](size_t, float input) { return input * 1e30F; },
      [](size_t, float input) { return input * 1e-30F; },
      [](size_t at, float input) { return at == 5 ? NAN : input; }};
  for (const auto& change : changes) {
    Floats inputs = correlated_inputs();
    for (size_t at = 0; at < inputs.size(); ++at) inputs[at] = change(at, inputs[at]);
    Statistics statistics;
    measure(statistics, inputs, inputs);
    for (const CodecPtr& codec : codecs()) {
      const Floats found = solved(*codec, weights, statistics);
      double squares = 0;
      for (size_t at = 0; at < found.size(); ++at) squares += std::pow(found[at] - weights[at], 2);
      EXPECT_LT(squares / kTensor.count, 0.6) << codec->name() << &change - changes.data();
    }
  }
}

}  // namespace
}  // namespace tbq
