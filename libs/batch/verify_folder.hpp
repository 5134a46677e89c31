// Verifies what a batch has written.
#pragma once

#include "engine/resources.hpp"
#include "jobs/events.hpp"

namespace tbq {

// A request for each model under `outputs`, with its source under `sources` unless that is empty.
// A source without an output is there too: to fail, or to be skipped if a batch could skip it.
std::vector<Request> pair_with_sources(const fs::path& outputs, const fs::path& sources,
                                       std::span<const std::string> excluded, Observer& observer);

std::vector<Outcome> verify_all(std::span<const Request> requests, std::optional<double> max_error,
                                const Limits& limits, Observer& observer);

}  // namespace tbq
