// Finds the models under a folder, and names their outputs.
#pragma once

#include "jobs/events.hpp"

namespace tbq {

// Sorted by place. What cannot be examined or has no weights is listed too, to fail in its turn.
// `asked` is the outputs' format, or null for each model's own.
std::vector<Request> find_models(const fs::path& source, const fs::path& output,
                                 const Format* asked, Observer& observer);

// Drops those whose name or place, or a folder above them, matches one of the globs.
void exclude_models(std::vector<Request>& requests, std::span<const std::string> globs);

}  // namespace tbq
