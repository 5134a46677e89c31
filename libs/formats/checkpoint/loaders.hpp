// What transformers, vLLM and SGLang would make of a plan.
#pragma once

#include "formats/checkpoint/checkpoint.hpp"

namespace tbq::checkpoint {

// The sizes that the servers' GPU kernels take, besides a whole row.
inline constexpr std::array<uint64_t, 3> kUsualGroups = {kDefaultGroupSize, 64, 32};

// Throws for what a loader would misread without an error, and notes what it would decline.
void review_for_loaders(const Folder& model, Plan& plan);

}  // namespace tbq::checkpoint
