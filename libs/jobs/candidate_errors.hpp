// Estimates what each of a tensor's candidates would cost in accuracy.
#pragma once

#include "engine/sources.hpp"
#include "plan/plan.hpp"

namespace tbq {

// The squared error in the tensor's results over their own squares, on evenly spaced rows.
// `importance` holds the inputs' squares, and may be empty.
std::vector<double> candidate_errors(const Sources& sources, const PlannedTensor& planned,
                                     Weights importance);

}  // namespace tbq
