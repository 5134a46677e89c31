// Finds the models under a folder, and names their outputs.
#pragma once

#include "jobs/events.hpp"

namespace tbq {

// Sorted by name. What cannot be examined or has no weights is listed too, to fail in its turn.
std::vector<Request> find_models(const fs::path& source, const fs::path& output,
                                 Observer& observer);

}  // namespace tbq
