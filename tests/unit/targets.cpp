#include "unit/targets.hpp"

#include <array>
#include <random>

namespace test {
namespace {

void make_awkward(Floats& weights, size_t kind) {
  const std::array<float, 6> factors = {1e-20F, 1e-35F, 1e-40F, 1e-43F, 1e20F, 1e37F};
  for (size_t index = 0; index < weights.size(); ++index) {
    float& weight = weights[index];
    switch (kind) {
      case 0:
        weight = index % 3 == 0 ? -0.0F : 0.0F;
        break;
      case 1:
        weight = 3;
        break;
      case 2:
        weight -= 20;
        break;
      case 3:
        weight = static_cast<float>(index * 11 % 29) / 2 - 7;
        break;  // Exact ties.
      case 4:
        weight = std::nextafter(static_cast<float>(index * 11 % 29) / 2 - 7,
                                index % 29 == 0 ? -7.0F : weight * 1e4F);
        break;
      case 5:
        weight = weight < 0 ? -1e38F : 1e38F;
        break;
      case 6:
        weight *= index % 50 == 7 ? 1000.0F : 1.0F;
        break;
      default:
        weight *= kind - 7 < factors.size() ? factors[kind - 7] : 1;
    }
  }
  if (kind == 13) weights = pruned(weights);
  if (kind == 14) weights = from_bytes(to_bytes(weights, "bf16"), "bf16");
}

}  // namespace

std::vector<Case> awkward_cases(size_t count) {
  const std::array<size_t, 14> groups = {1, 2, 3, 7, 8, 15, 32, 33, 38, 100, 128, 255, 1031, 5000};
  std::mt19937_64 random(7);
  std::vector<Case> cases;
  for (size_t index = 0; index < count; ++index) {
    Floats weights = noise(1 + random() % (index % 5 == 0 ? 40 : 3000), index, 5);
    make_awkward(weights, random() % 17);
    cases.push_back(
        {weights,
         {random() % 2 == 0 ? 4 : 8, random() % 2 == 0, groups[random() % groups.size()]}});
  }
  return cases;
}

}  // namespace test
