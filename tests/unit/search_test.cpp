#include <algorithm>
#include <cmath>
#include <iostream>

#include "unit/targets.hpp"

namespace test {
namespace {

TEST(Search, MeetsItsErrorTargets) {
  for (const int freedom : {0, 4, 5}) {
    const Floats full = noise(size_t{128} * 2000, 3, freedom);
    for (const bool sparse : {false, true}) {
      const Floats weights = sparse ? pruned(full) : full;
      for (const bool asymmetric : {false, true}) {
        const Scheme scheme = {4, asymmetric, 128};
        const double share =
            squared_error(weights,
                          run_kernel(weights, scheme, tbq::Method::Mse).codes.decoded(128)) /
            squared_error(weights, minmax(weights, scheme).decoded(128));
        std::cout << (freedom == 0 ? "Gaussian" : "Student's t" + std::to_string(freedom))
                  << (sparse ? ", 2:4" : ", dense")
                  << (asymmetric ? ", asymmetric: " : ", symmetric: ") << share << '\n';
        EXPECT_LE(share, asymmetric ? 0.93 : 0.70);
      }
    }
  }
}

// With three degrees of freedom the best that any scale can do is itself about 0.70.
TEST(Search, ComesCloseToAnExhaustiveSearchOnTheHeaviestTails) {
  const Floats weights = noise(size_t{128} * 200, 3, 3);
  double best_total = 0;
  for (size_t begin = 0; begin < weights.size(); begin += 128) {
    const std::span<const float> group = std::span(weights).subspan(begin, 128);
    const double peak = std::ranges::max(group, {}, [](float weight) { return std::abs(weight); });
    double best = INFINITY;
    for (int hundredths = -1200; hundredths <= 1200; hundredths += 7) {
      const double scale = peak * 100 / hundredths;
      double error = 0;
      for (const double weight : group) {
        error += std::pow(weight - scale * std::clamp(std::round(weight / scale), -8.0, 7.0), 2);
      }
      best = std::min(best, error);
    }
    best_total += best;
  }
  EXPECT_LT(squared_error(weights, run_kernel(weights, {}, tbq::Method::Mse).codes.decoded(128)),
            1.005 * best_total);
}

TEST(Search, GainsAtEveryMagnitudeAndWidth) {
  for (const float factor : {1e-32F, 1.0F, 1e37F}) {
    Floats weights = noise(16384, 4);
    for (float& weight : weights) weight *= factor;
    for (const Scheme scheme : {Scheme{4, false, 32},
                                {4, true, 4096},
                                {4, false, 16384},
                                {8, false, 128},
                                {8, true, 64}}) {
      EXPECT_LT(
          squared_error(weights,
                        run_kernel(weights, scheme, tbq::Method::Mse).codes.decoded(scheme.group)),
          0.95 * squared_error(weights, minmax(weights, scheme).decoded(scheme.group)))
          << factor << ' ' << scheme.bits << ' ' << scheme.group;
    }
  }
}

TEST(Search, NoGroupIsWorseThanMinMaxAndZerosStay) {
  for (const auto& [weights, scheme] : awkward_cases(1500)) {
    const Floats searched =
        run_kernel(weights, scheme, tbq::Method::Mse).codes.decoded(scheme.group);
    const Floats plain = minmax(weights, scheme).decoded(scheme.group);
    for (size_t begin = 0; begin < weights.size(); begin += scheme.group) {
      ASSERT_LE(squared_error(weights, searched, begin, begin + scheme.group),
                squared_error(weights, plain, begin, begin + scheme.group))
          << "group " << scheme.group << ", weight " << weights[begin];
    }
    for (size_t index = 0; index < weights.size(); ++index) {
      ASSERT_TRUE(weights[index] != 0 || searched[index] == 0);
    }
  }
}

TEST(Search, GivesTheSameBytesOnEveryTarget) {
  const std::vector<Case> cases = awkward_cases(300);
  for (const auto type : std::vector<std::optional<tbq::FloatType>>{
           std::nullopt, tbq::FloatType::F32, tbq::FloatType::F16, tbq::FloatType::BF16}) {
    std::vector<Codes> first;
    on_every_target([&](int64_t) {
      for (size_t index = 0; index < cases.size(); ++index) {
        const Codes codes =
            run_kernel(cases[index].weights, cases[index].scheme, tbq::Method::Mse, type).codes;
        if (first.size() == index) first.push_back(codes);
        ASSERT_EQ(codes, first[index]) << "case " << index;
      }
    });
  }
}

}  // namespace
}  // namespace test
