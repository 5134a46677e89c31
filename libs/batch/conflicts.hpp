#pragma once

#include "formats/format.hpp"
#include "jobs/events.hpp"

namespace tbq {

// Throws if any output is or contains an input or another output, or would land outside
// `output_folder`, under whatever links.
// `sources` has the requests, and the excluded models too.
void require_no_conflicts(std::span<const Request> requests, std::span<const Request> sources,
                          const fs::path& output_folder, ExtraFiles extra);

// A checkpoint's output moves down a level once other models appear beneath its source. The old
// one would stay behind under the mirrored name, with stale weights. This fails one model only.
void require_not_inside_a_model(const Request& request, const fs::path& root);

}  // namespace tbq
