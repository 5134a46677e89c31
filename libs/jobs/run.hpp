// Runs any number of conversions on one flow graph.
#pragma once

#include "engine/pipeline.hpp"
#include "jobs/conversion.hpp"

namespace tbq {

struct RunResult {
  std::vector<Outcome> outcomes;  // One for each request.
  StageTimes times;
};

using ShowPlan = std::function<void(const Request&, const Conversion&)>;

// A model that fails does so alone, except that after a full disk no further one starts.
// A dry run shows each conversion that would run, in order, and calls it Converted.
RunResult run_conversions(std::span<const Request> requests, const ConversionOptions& options,
                          Observer& observer, const ShowPlan& show = {});

}  // namespace tbq
