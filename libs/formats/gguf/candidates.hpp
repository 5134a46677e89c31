// What --max-size may choose from, and how much each tensor's error matters. See docs/gguf.md.
#pragma once

#include "plan/plan.hpp"

namespace tbq::gguf {

// Gives each of the tensors, which are the plan's, its candidates and the first of them.
void offer_candidates(std::span<PlannedTensor* const> open, const Plan& plan);

}  // namespace tbq::gguf
