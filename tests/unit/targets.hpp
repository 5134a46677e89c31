#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <optional>

#include "kernels/quantize.hpp"
#include "support/reference.hpp"

namespace test {

// Runs a check once for each instruction set that is compiled in and that this CPU has.
template <class Check>
void on_every_target(const Check& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

struct KernelOutput {
  bool accepted = false;
  std::string packed;
  Codes codes;
};

// The kernel's result in the reference's terms.
// With a `scale_type`, the kernel runs as for a checkpoint.
inline KernelOutput run_kernel(const Floats& weights, Scheme scheme, tbq::Method method,
                               std::optional<tbq::FloatType> scale_type = std::nullopt) {
  const tbq::IntegerType integers = {static_cast<unsigned>(scheme.bits), scheme.asymmetric,
                                     scale_type.value_or(tbq::FloatType::F32),
                                     scale_type.has_value(), scale_type.has_value()};
  const auto stored_as =
      scheme.asymmetric || scale_type ? tbq::Signedness::Unsigned : tbq::Signedness::TwosComplement;
  std::vector<tbq::Grid> grids((weights.size() + scheme.group - 1) / scheme.group);
  std::vector<uint8_t> bytes((weights.size() * integers.bits + 7) / 8);
  std::vector<uint8_t> codes(weights.size());
  KernelOutput output;
  output.accepted = tbq::quantize(weights, scheme.group, integers, method,
                                  {grids.data(), bytes.data(), stored_as, codes.data()});
  if (!output.accepted) return output;
  output.packed.assign(bytes.begin(), bytes.end());
  tbq::unpack(bytes.data(), integers.bits, stored_as, codes);
  const int offset = scheme.asymmetric ? 0 : 1 << (scheme.bits - 1);
  for (const uint8_t code : codes) output.codes.codes.push_back(code - offset);
  for (const tbq::Grid grid : grids) {
    output.codes.scales.push_back(grid.scale);
    output.codes.zeros.push_back(static_cast<int>(grid.zero) - offset);
  }
  return output;
}

struct Case {
  Floats weights;
  Scheme scheme;
};

// Seeded shapes and group sizes, with the values that break quantizers.
std::vector<Case> awkward_cases(size_t count);

}  // namespace test
