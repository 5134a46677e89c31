// A verdict as text and HTML.
#pragma once

#include <array>

#include "jobs/verdict.hpp"

namespace tbq {

// Relative error, signal-to-noise ratio and largest error.
std::array<std::string, 3> error_cells(const Deviation& deviation, bool is_measured);

std::string verdict_text(const Verdict& verdict);

// Needs a source.
std::string verdict_html(const Verdict& verdict);

}  // namespace tbq
