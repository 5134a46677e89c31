// The flow graph. See docs/architecture.md.
#pragma once

#include <memory>

#include "engine/job.hpp"
#include "engine/resources.hpp"

namespace tbq {

// The jobs that one graph runs. Calls come from any thread, and only open() may throw.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual size_t size() const = 0;
  // Null if there is nothing to do.
  virtual std::unique_ptr<Job> open(size_t index) = 0;
  virtual void advance(size_t index, double share_done) = 0;
  // Follows every open(), after the job is gone. `error` is null on success.
  virtual void close(size_t index, const std::exception_ptr& error) = 0;

  // If not, the open jobs still finish. A Cancellation abandons those too.
  virtual bool wants_more() const { return true; }
  // If so, Job::finish must not occupy a worker.
  virtual bool finish_waits_for_disk() const { return false; }
};

// Seconds, summed over threads, except for `elapsed`.
struct StageTimes {
  unsigned threads = 0;
  double elapsed = 0;
  double opening = 0;
  double reading = 0;
  double computing = 0;
  double writing = 0;
  double finishing = 0;
  double waiting = 0;
};

StageTimes run_pipeline(Workload& workload, const Resources& resources);

}  // namespace tbq
