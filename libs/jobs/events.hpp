// What the jobs tell their caller. They print nothing themselves.
#pragma once

#include <algorithm>
#include <utility>

#include "base/meter.hpp"
#include "plan/plan.hpp"

namespace tbq {

struct Request {
  std::string name;  // What to call the model.
  fs::path model;
  fs::path output;

  // What a batch knows beforehand.
  uint64_t expected_bytes = 0;
  const Format* format = nullptr;
  std::optional<Error> refusal;
  std::string place;        // Within the source folder. That is its name too, outside a Hub cache.
  bool may_be_work = true;  // Not if it is known to be up to date, or to be skipped or refused.
};

enum class Status : uint8_t { Converted, UpToDate, Skipped, Failed, NotRun, Verified };

struct Outcome {
  Request request;
  Status status = Status::NotRun;
  std::optional<Error> error;  // Why it failed or was skipped.
  Totals totals;
  double seconds = 0;
  bool could_be_calibrated = false;

  std::string message() const { return error ? error->what() : ""; }
  bool went_wrong() const { return status == Status::Failed || status == Status::NotRun; }
};

inline Totals converted_totals(std::span<const Outcome> outcomes) {
  Totals totals;
  for (const Outcome& outcome : outcomes) {
    if (outcome.status == Status::Converted) totals += outcome.totals;
  }
  return totals;
}

// Calls come from any thread, several at once, and must not throw.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void started(const Request& /*request*/, uint64_t /*bytes*/) {}
  // `bytes` more of the model's size are done.
  virtual void advanced(uint64_t /*bytes*/) {}
  // For a long piece of work that runs a model; nameless once that is over.
  virtual void entered(const Phase& /*phase*/) {}
  // `bytes_left` is what advanced() has not covered.
  virtual void finished(const Outcome& /*outcome*/, uint64_t /*bytes_left*/) {}
  virtual void noted(Severity /*severity*/, std::string_view /*subject*/,
                     std::string_view /*text*/) {}
};

// Turns one job's share done into Observer::advanced() calls.
class ByteProgress {
 public:
  explicit ByteProgress(uint64_t total = 0) : total_(total) {}

  void reach(double share, Observer& observer) {
    const auto done =
        std::clamp(static_cast<uint64_t>(share * static_cast<double>(total_)), done_, total_);
    observer.advanced(done - std::exchange(done_, done));
  }
  Meter::Report reporter(Observer& observer) {
    return [this, &observer](const Phase& phase, double share) {
      observer.entered(phase);
      reach(share, observer);
    };
  }
  uint64_t left() const { return total_ - done_; }

 private:
  uint64_t total_;
  uint64_t done_ = 0;
};

}  // namespace tbq
