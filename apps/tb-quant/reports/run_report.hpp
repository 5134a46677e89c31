// What a run did, for people and for CI servers.
#pragma once

#include "options/arguments.hpp"

namespace tbq {

std::string plan_text(const Conversion& conversion);
// A config file that gives each tensor the type that it has in the plan.
std::string rules_text(const Plan& plan);
std::string summary_text(std::span<const Outcome> outcomes, const Arguments& arguments,
                         double seconds);
std::string report_json(std::span<const Outcome> outcomes, const Arguments& arguments,
                        double seconds);
// Writes the report if one is wanted, as JUnit XML or JSON by its name. Returns the exit status.
int report_outcomes(std::span<const Outcome> outcomes, const Arguments& arguments, double seconds);

}  // namespace tbq
