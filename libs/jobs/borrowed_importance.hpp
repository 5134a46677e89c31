#pragma once

#include "plan/plan.hpp"

namespace tbq {

// The lender's importance with one norm's gains taken out and the other's put in. Reads those two
// norms. Empty if they give nothing sound.
std::vector<float> borrowed_importance(const Model& source, const Plan& plan,
                                       const ImportanceLoan& loan);

}  // namespace tbq
