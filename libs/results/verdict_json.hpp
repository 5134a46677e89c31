#pragma once

#include "jobs/verdict.hpp"

namespace tbq {

std::string verdict_json(const Verdict& verdict);
// For a model that could not be checked at all.
std::string failure_json(const fs::path& file, std::string_view problem);

}  // namespace tbq
