// llama-imatrix's files, in its GGUF form and its older one.
#pragma once

#include "plan/plan.hpp"
#include "plan/recipe.hpp"

namespace tbq::gguf {

std::shared_ptr<const Importance> read_importance(const fs::path& path);

// Gives the plan's tensors their entries, and the head a loan. Throws if those are another model's.
void attach_importance(const Importance& importance, const fs::path& source, Plan& plan);

}  // namespace tbq::gguf
