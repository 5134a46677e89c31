#pragma once

#include "engine/events.hpp"

namespace tbq {

// Throws if any output is or contains an input or another output, or would land outside
// `output_folder`, under whatever links.
void require_no_conflicts(std::span<const Request> requests, const fs::path& output_folder);

}  // namespace tbq
