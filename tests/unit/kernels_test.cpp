#include <iostream>

#include "kernels/decode.hpp"
#include "kernels/narrow.hpp"
#include "kernels/widen.hpp"
#include "unit/targets.hpp"

namespace test {
namespace {

TEST(Kernels, MinMaxEqualsTheFormulaOnEveryTarget) {
  const std::vector<Case> cases = awkward_cases(600);
  on_every_target([&](int64_t target) {
    std::cout << "ran on " << hwy::TargetName(target) << '\n';
    for (const auto& [weights, scheme] : cases) {
      const Codes expected = minmax(weights, scheme);
      const KernelOutput output = run_kernel(weights, scheme, tbq::Method::MinMax);
      ASSERT_EQ(output.codes, expected)
          << "group " << scheme.group << ", first weight " << weights[0];
      ASSERT_EQ(output.packed, packed(expected.codes, scheme.bits));
      ASSERT_EQ(to_bytes(output.codes.scales, "fp32"), to_bytes(expected.scales, "fp32"));
    }
  });
}

TEST(Kernels, ACheckpointsScalesEqualTheFormulaOnEveryTarget) {
  on_every_target([&](int64_t) {
    for (const auto& [type, name] : {std::pair(tbq::FloatType::F32, "fp32"),
                                     {tbq::FloatType::F16, "fp16"},
                                     {tbq::FloatType::BF16, "bf16"}}) {
      for (const size_t group : {7U, 32U, 100U, 128U}) {
        const Floats weights = from_bytes(to_bytes(noise(group * 70, group, 5), name), name);
        for (const Scheme scheme :
             {Scheme{4, false, group}, {4, true, group}, {8, false, group}, {8, true, group}}) {
          ASSERT_EQ(run_kernel(weights, scheme, tbq::Method::MinMax, type).codes,
                    minmax(weights, scheme, name))
              << name << ' ' << group;
        }
      }
    }
  });
}

TEST(Kernels, FloatsNarrowLikeTheReference) {
  Floats values;
  for (uint32_t bits = 0x32000000; bits < 0x477FE000; bits += 0x800 * 3) {
    values.push_back(std::bit_cast<float>(bits | bits << 20 >> 31 << 31));
  }
  on_every_target([&](int64_t) {
    for (const auto& [type, name] :
         {std::pair(tbq::FloatType::F16, "fp16"), {tbq::FloatType::BF16, "bf16"}}) {
      std::vector<uint8_t> bytes(2 * values.size());
      tbq::narrow(type, values, bytes.data());
      ASSERT_TRUE(std::string(bytes.begin(), bytes.end()) == to_bytes(values, name)) << name;
    }
  });
}

TEST(Kernels, WideGroupStepsEqualTheFormula) {
  const std::vector<Case> cases = awkward_cases(100);
  on_every_target([&](int64_t) {
    for (const auto& [weights, scheme] : cases) {
      const tbq::IntegerType integers = {static_cast<unsigned>(scheme.bits), scheme.asymmetric};
      const tbq::Grid grid = tbq::minmax_grid(tbq::range_of(weights), integers);
      std::vector<uint8_t> codes(weights.size());
      std::vector<uint8_t> bytes((codes.size() * integers.bits + 7) / 8);
      tbq::encode(weights, grid, integers, codes.data());
      tbq::pack(codes, integers.bits, static_cast<tbq::Signedness>(!scheme.asymmetric),
                bytes.data());
      const Codes expected = minmax(weights, {scheme.bits, scheme.asymmetric, weights.size()});
      ASSERT_EQ(std::string(bytes.begin(), bytes.end()), packed(expected.codes, scheme.bits));
    }
  });
}

TEST(Kernels, ABadRangeStillGivesAZeroPointThatIsACode) {
  for (const float bad : {NAN, INFINITY}) {
    EXPECT_EQ(tbq::minmax_grid({bad, 1}, {.bits = 4, .asymmetric = true}).zero, 15);
  }
}

TEST(Kernels, ABadWeightIsFoundWhereverItLies) {
  on_every_target([](int64_t) {
    for (const float bad : {NAN, -NAN, INFINITY, -INFINITY, 1.1e38F, -1.1e38F}) {
      for (size_t place = 0; place < 2300; place += 37) {
        Floats weights(2300, 0.5F);
        weights[place] = bad;
        const Scheme scheme = {4, place % 2 == 0, place % 3 == 0 ? 3U : 100U};
        ASSERT_FALSE(
            run_kernel(weights, scheme, place % 5 == 0 ? tbq::Method::Mse : tbq::Method::MinMax)
                .accepted)
            << bad << " at " << place;
      }
    }
  });
}

TEST(Kernels, EveryHalfWidensToItsValue) {
  std::string halves = " ";  // Unaligned.
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    halves += {static_cast<char>(bits), static_cast<char>(bits >> 8)};
  }
  on_every_target([&](int64_t) {
    for (const auto& [type, name] :
         {std::pair(tbq::FloatType::F16, "fp16"), {tbq::FloatType::BF16, "bf16"}}) {
      const Floats expected = from_bytes(halves.substr(1), name);
      Floats widened(expected.size());
      for (size_t first = 0, count = 1; first < widened.size(); first += count, ++count) {
        tbq::widen(type, tbq::bytes_of(halves).subspan(1 + 2 * first),
                   std::span(widened).subspan(first, std::min(count, widened.size() - first)));
      }
      for (size_t bits = 0; bits < expected.size(); ++bits) {
        ASSERT_TRUE(std::isnan(expected[bits]) ? std::isnan(widened[bits])
                                               : widened[bits] == expected[bits])
            << name << ' ' << bits;
        ASSERT_EQ(std::signbit(widened[bits]), bits >= 0x8000);
      }
    }
  });
}

TEST(Kernels, DoublesRoundToNearestAndOverflowToInfinity) {
  const std::vector<double> doubles = {0.1,         -1e-42,      1e300, -1e300, 1e-300,
                                       1 + 0x1p-24, 1 + 0x3p-24, 5,     6};
  on_every_target([&](int64_t) {
    Floats widened(doubles.size());
    tbq::widen(tbq::FloatType::F64, tbq::bytes_of(std::span(doubles)), widened);
    EXPECT_EQ(widened, (Floats{0.1F, -1e-42F, INFINITY, -INFINITY, 0, 1, 1 + 0x1p-22F, 5, 6}));
  });
}

TEST(Kernels, ScalesRoundToSixteenBitsLikeTheReference) {
  for (const auto& [type, name] :
       {std::pair(tbq::FloatType::F16, "fp16"), {tbq::FloatType::BF16, "bf16"}}) {
    for (uint32_t bits = 0x32000000; bits < 0x477F0000; bits += 0x800 * 37) {
      const auto value = std::bit_cast<float>(bits);
      ASSERT_EQ(tbq::half_bits(type, tbq::round_to(type, value)),
                tbq::load<uint16_t>(to_bytes({value}, name).data()))
          << value;
    }
  }
}

TEST(Kernels, DecodingAndComparingAgreeWithTheFormula) {
  const std::vector<Case> cases = awkward_cases(200);
  on_every_target([&](int64_t) {
    for (const auto& [weights, scheme] : cases) {
      const Codes stored = minmax(weights, scheme);
      const int offset = scheme.asymmetric ? 0 : 1 << (scheme.bits - 1);
      std::vector<uint8_t> codes;
      std::vector<tbq::Grid> grids;
      codes.reserve(stored.codes.size());
      grids.reserve(stored.scales.size());
      for (const int code : stored.codes) codes.push_back(static_cast<uint8_t>(code + offset));
      for (size_t group = 0; group < stored.scales.size(); ++group) {
        grids.push_back({stored.scales[group], static_cast<float>(stored.zeros[group] + offset)});
      }
      Floats decoded(weights.size());
      tbq::decode(codes, scheme.group, grids.data(), decoded.data());
      ASSERT_EQ(decoded, stored.decoded(scheme.group));

      const tbq::Deviation found = tbq::compare(weights, codes.data(), scheme.group, grids.data(),
                                                {static_cast<unsigned>(scheme.bits)}, {0.501F, 3});
      const double noise = squared_error(weights, decoded);
      const double signal = squared_error(weights, Floats(weights.size()));
      ASSERT_NEAR(found.noise, noise, noise * 1e-3 + signal * 1e-12) << weights[0];
      ASSERT_NEAR(found.signal, signal, signal * 1e-3);
      ASSERT_FALSE(found.foreign_code || found.lost_zero) << weights[0];
    }
  });
}

}  // namespace
}  // namespace test
