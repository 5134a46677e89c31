// A run's progress as a terminal bar or a log line.
#pragma once

#include <cstdint>
#include <string>

#include "base/meter.hpp"

namespace tbq {

struct Snapshot {
  uint64_t done_bytes = 0;
  uint64_t total_bytes = 0;
  uint64_t worked_bytes = 0;  // Without models that needed no work, which would inflate the rate.
  size_t done_models = 0;
  size_t total_models = 0;
  double seconds = 0;
  std::string model;
  Phase phase;

  // Nothing until some work is done.
  std::optional<double> seconds_left() const;
};

// Takes at most `columns` columns, and is padded to that.
std::string progress_bar(const Snapshot& now, size_t columns, bool coloured);
std::string heartbeat(const Snapshot& now);

}  // namespace tbq
