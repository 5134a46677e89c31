// Runs any number of conversions on one flow graph.
#pragma once

#include "engine/conversion.hpp"
#include "engine/pipeline.hpp"

namespace tbq {

struct RunResult {
  std::vector<Outcome> outcomes;  // One for each request.
  StageTimes times;
};

// A model that fails does so alone, except that after a full disk no further one starts.
RunResult convert_all(std::span<const Request> requests, const ConversionOptions& options,
                      Observer& observer);

// The same checks without the work. Shows each conversion that would run, and calls it Converted.
RunResult rehearse_all(std::span<const Request> requests, const ConversionOptions& options,
                       Observer& observer,
                       const std::function<void(const Request&, const Conversion&)>& show);

}  // namespace tbq
