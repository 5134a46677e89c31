// FP8 and FP4 on every instruction set, against a search of all their values.
#include "codecs/minifloats/minifloats.hpp"

#include <cmath>

#include "kernels/minifloats.hpp"
#include "unit/targets.hpp"

namespace test {
namespace {

using tbq::Method;

Floats values_of(const tbq::Minifloat& type) {
  if (type.bits == 4) return {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
  Floats values;
  for (int code = 0; code < 127; ++code) {
    values.push_back(code < 8 ? std::ldexp(static_cast<float>(code), -9)
                              : std::ldexp(static_cast<float>(8 + code % 8), code / 8 - 10));
  }
  return values;
}

TEST(Minifloats, RoundToTheNearestValueAndTiesToEven) {
  for (const tbq::Minifloat& type : {tbq::kE4M3, tbq::kE2M1}) {
    const Floats values = values_of(type);
    Floats weights = {1e30F};
    Floats expected = {values.back()};
    for (size_t code = 0; code + 1 < values.size(); ++code) {
      const float middle = (values[code] + values[code + 1]) / 2;
      weights.insert(weights.end(), {values[code], -middle, std::nextafter(middle, 0.0F),
                                     -std::nextafter(middle, 1e9F)});
      expected.insert(expected.end(),
                      {values[code], -values[code + code % 2], values[code], -values[code + 1]});
    }
    on_every_target([&](int64_t) {
      const float scale = 1;
      std::vector<uint8_t> codes(weights.size());
      Floats decoded(weights.size());
      tbq::round_to_minifloats(weights, weights.size(), &scale, type, 0, codes.data());
      tbq::scale_minifloats(codes, codes.size(), &scale, type, decoded.data());
      EXPECT_EQ(decoded, expected);
      EXPECT_EQ(codes[0], values.size() - 1);
    });
  }
}

TEST(Minifloats, EveryTargetGivesTheSameFiniteResultAndTheSearchLosesLess) {
  constexpr size_t kColumns = 96;
  Floats weights;
  for (const Case& each : awkward_cases(20)) {
    for (const float weight : each.weights) weights.push_back(std::clamp(weight, -1e30F, 1e30F));
  }
  weights.resize(weights.size() / kColumns * kColumns);
  const tbq::Dimensions tensor = {weights.size(), kColumns};
  for (const tbq::CodecPtr& codec :
       {tbq::minifloats::fp8(tbq::FloatType::BF16, kColumns), tbq::minifloats::mxfp4(),
        tbq::minifloats::nvfp4(tbq::FloatType::BF16, 500)}) {
    std::map<Method, Floats> results;
    on_every_target([&](int64_t) {
      for (const Method method : {Method::MinMax, Method::Mse}) {
        std::vector<uint8_t> codes(codec->bytes(tensor, tensor.count)[0]);
        std::vector<uint8_t> scales(codec->bytes(tensor, tensor.count)[1]);
        tbq::Scratch scratch;
        ASSERT_TRUE(codec->encode({tensor, 0, weights}, method, {codes, scales}, scratch));
        Floats decoded(weights.size());
        codec->decode({tensor, {0, tensor.count}, {codes, scales}}, decoded, scratch);
        EXPECT_TRUE(results.emplace(method, decoded).first->second == decoded) << codec->name();
      }
    });
    for (size_t first = 0; first < weights.size(); first += kColumns) {
      std::map<Method, double> errors;
      for (const auto& [method, decoded] : results) {
        for (size_t at = first; at < first + kColumns; ++at) {
          errors[method] += std::pow(double{decoded[at]} - weights[at], 2);
        }
      }
      ASSERT_LE(errors[Method::Mse], errors[Method::MinMax] * 1.01) << codec->name() << first;
    }
  }
}

}  // namespace
}  // namespace test
