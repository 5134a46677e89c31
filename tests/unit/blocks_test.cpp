// The encodings of GGUF, on every instruction set, against a scalar decoder.
#include "codecs/blocks/blocks.hpp"

#include <cmath>

#include "support/gguf_file.hpp"
#include "unit/targets.hpp"

namespace test {
namespace {

using tbq::Method;
namespace blocks = tbq::blocks;

// With the error on Gaussian weights, relative to those, that llama-quantize b9222 leaves.
const std::vector<std::pair<tbq::CodecPtr, double>>& codecs() {
  static const std::vector<std::pair<tbq::CodecPtr, double>> kAll = {
      {blocks::q4_0(), 0.0859}, {blocks::q4_1(), 0.0782},   {blocks::q5_0(), 0.0427},
      {blocks::q5_1(), 0.0378}, {blocks::q8_0(), 0.00536},  {blocks::q2_k(), 0.2962},
      {blocks::q3_k(), 0.1509}, {blocks::q4_k(), 0.0713},   {blocks::q5_k(), 0.0361},
      {blocks::q6_k(), 0.0177}, {blocks::iq4_nl(), 0.0761}, {blocks::iq4_xs(), 0.0767},
      {blocks::mxfp4(), 0.1152}};
  return kAll;
}

std::optional<std::string> encoded(const tbq::Codec& codec, const Floats& weights, Method method,
                                   const Floats& importance = {}) {
  const tbq::Dimensions tensor = {weights.size(), importance.empty() ? 256 : importance.size()};
  std::vector<uint8_t> bytes(codec.bytes(tensor, weights.size())[0], 0xA5);
  tbq::Scratch scratch;
  if (!codec.encode({tensor, 0, weights, importance}, method, {bytes}, scratch)) {
    return std::nullopt;
  }
  return std::string(bytes.begin(), bytes.end());
}

tbq::StoredChunk stored(const std::string& bytes, size_t count) {
  return {{count, 256}, {0, count}, {tbq::bytes_of(bytes)}};
}

// An odd number of blocks, so that the last tile is short.
Floats awkward_weights() {
  Floats weights;
  for (const Case& each : awkward_cases(60)) {
    for (const float weight : each.weights) {
      weights.push_back(std::clamp(weight, -65504.0F, 65504.0F));
    }
  }
  weights.resize((weights.size() / 512 * 2 - 1) * 256);
  return weights;
}

TEST(Blocks, EveryTargetGivesTheSameFiniteBytesAndDecodesThemAlike) {
  const Floats weights = awkward_weights();
  Floats importance(256, 1e-6F);
  importance[7] = 250;
  for (const auto& [codec, peer_error] : codecs()) {
    for (const Floats& costs : {Floats(), importance}) {
      SCOPED_TRACE(codec->name());
      const std::string bytes = encoded(*codec, weights, Method::Mse, costs).value();
      const Floats expected = decode_blocks(codec->name(), bytes);
      ASSERT_TRUE(
          std::ranges::all_of(expected, [](float weight) { return std::isfinite(weight); }));
      on_every_target([&, &codec = codec](int64_t) {
        EXPECT_TRUE(encoded(*codec, weights, Method::Mse, costs) == bytes);
        tbq::Scratch scratch;
        Floats decoded(weights.size());
        codec->decode(stored(bytes, weights.size()), decoded, scratch);
        EXPECT_TRUE(decoded == expected);
        const tbq::Deviation found =
            codec->compare(stored(bytes, weights.size()), weights,
                           {true, codec->method_for(Method::Mse)}, scratch);
        EXPECT_FALSE(found.foreign_code || found.lost_zero);
        EXPECT_NEAR(found.noise / squared_error(weights, expected), 1, 1e-3);
      });
    }
  }
}

TEST(Blocks, ClosedFormsEqualTheirFormulas) {
  const Floats weights = awkward_weights();
  size_t tried = 0;
  for (const auto& [codec, peer_error] : codecs()) {
    if (codec->method_for(Method::MinMax) != Method::MinMax) continue;
    const std::string expected = closed_form(codec->name(), weights);
    on_every_target([&, &codec = codec](int64_t) {
      EXPECT_TRUE(encoded(*codec, weights, Method::MinMax) == expected) << codec->name();
    });
    ++tried;
  }
  EXPECT_EQ(tried, 6U);
}

TEST(Blocks, TheErrorIsNoMoreThanThePeersAtAnyUsualMagnitude) {
  for (const float factor : {0.1F, 1.0F, 1000.0F}) {
    Floats weights = noise(size_t{256} * 200, 5);
    for (float& weight : weights) weight *= factor;
    for (const auto& [codec, peer_error] : codecs()) {
      const Floats decoded = decode_blocks(codec->name(), *encoded(*codec, weights, Method::Mse));
      EXPECT_LT(std::sqrt(squared_error(weights, decoded) /
                          squared_error(weights, Floats(weights.size()))),
                peer_error * (codec->name() == "mxfp4" ? 1.05 : 1.01))
          << codec->name() << ' ' << factor;
    }
  }
}

TEST(Blocks, GroupsOfOneSignOrOneValueSurvive) {
  for (const float centre : {-3.0F, 3.0F}) {
    for (const float spread : {0.0F, 10.0F}) {
      Floats weights = noise(512, 6);
      for (float& weight : weights) weight = centre + weight * spread;
      for (const auto& [codec, peer_error] : codecs()) {
        const Floats decoded = decode_blocks(codec->name(), *encoded(*codec, weights, Method::Mse));
        EXPECT_LT(squared_error(weights, decoded), 512 * 0.1) << codec->name() << centre << spread;
      }
    }
  }
}

TEST(Blocks, BadWeightsAreRefusedAndOtherWeightsAreNoticed) {
  const Floats weights = noise(2304, 7);
  Floats tuned = weights;
  for (float& weight : tuned) weight += 2e-4F;
  on_every_target([&](int64_t) {
    for (const auto& [codec, peer_error] : codecs()) {
      for (const Method method : {Method::MinMax, Method::Mse}) {
        for (const float bad : {NAN, -INFINITY, 70000.0F}) {
          Floats damaged = weights;
          damaged[2299] = bad;
          EXPECT_FALSE(encoded(*codec, damaged, method)) << codec->name();
        }
        tbq::Scratch scratch;
        const std::string bytes = *encoded(*codec, weights, method);
        const auto is_foreign = [&, &codec = codec](const Floats& source, tbq::Maker maker) {
          return codec->compare(stored(bytes, 2304), source, maker, scratch).foreign_code;
        };
        EXPECT_TRUE(is_foreign(tuned, {true, codec->method_for(method)})) << codec->name();
        EXPECT_FALSE(is_foreign(weights, {})) << codec->name();
        EXPECT_TRUE(is_foreign(noise(2304, 8), {})) << codec->name();
      }
    }
  });
}

}  // namespace
}  // namespace test
