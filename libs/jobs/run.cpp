#include "jobs/run.hpp"

#include <atomic>

#include "base/cancel.hpp"
#include "base/stopwatch.hpp"

namespace tbq {
namespace {

class Conversions final : public Workload {
 public:
  Conversions(std::span<const Request> requests, const ConversionOptions& options,
              Observer& observer, const ShowPlan& show)
      : options_(options), observer_(observer), show_(show), states_(requests.size()) {
    for (const Request& request : requests) outcomes_.push_back({request});
  }

  std::vector<Outcome> take_outcomes() { return std::move(outcomes_); }

  size_t size() const override { return outcomes_.size(); }

  std::unique_ptr<Job> open(size_t index) override {
    Outcome& outcome = outcomes_[index];
    const Request& request = outcome.request;
    State& state = states_[index] = {Stopwatch(), ByteProgress(request.expected_bytes)};
    if (request.refusal) throw Error(*request.refusal);
    if (options_.is_batch()) state.history = options_.history_of(request);
    if (const auto totals =
            state.history && !options_.force ? state.history->current() : std::nullopt) {
      if (!options_.dry_run) state.history->make_durable();
      outcome.status = Status::UpToDate;
      outcome.totals = *totals;
      return nullptr;
    }
    state.conversion = std::make_unique<Conversion>(request, options_, state.history.get());
    outcome.status = Status::UpToDate;
    std::unique_ptr<Job> job = state.conversion->run(
        [&] {
          outcome.status = Status::Converted;
          announce(request, state);
        },
        state.progress.reporter(observer_));
    const Conversion& conversion = *state.conversion;
    if (options_.dry_run && show_ && outcome.status == Status::Converted) {
      show_(request, conversion);
    }
    outcome.totals = conversion.plan().totals(conversion.source());
    outcome.could_be_calibrated = options_.recipe && !options_.recipe->is_calibrated() &&
                                  Calibration::would_help(conversion.source(), conversion.plan());
    return job;
  }

  void advance(size_t index, double share_done) override {
    states_[index].progress.reach(share_done, observer_);
  }

  void close(size_t index, const std::exception_ptr& error) override {
    State& state = states_[index];
    state.conversion.reset();
    state.history.reset();
    Outcome& outcome = outcomes_[index];
    if (error) describe_failure(outcome, error);
    outcome.seconds = state.watch.seconds();
    observer_.finished(outcome, state.progress.left());
  }

  bool wants_more() const override { return !disk_full_; }
  bool finish_waits_for_disk() const override { return options_.sync == Sync::Yes; }

 private:
  struct State {
    Stopwatch watch;
    ByteProgress progress;
    std::unique_ptr<History> history;
    std::unique_ptr<Conversion> conversion;
  };

  void announce(const Request& request, State& state) {
    const Conversion& conversion = *state.conversion;
    for (const auto& [text, severity] : conversion.plan().notes) {
      observer_.noted(severity, request.name, text);
    }
    if (options_.dry_run && !(options_.recipe && options_.recipe->max_size)) return;
    if (!options_.dry_run && !conversion.replaced().empty()) {
      observer_.noted(Severity::Info, request.name,
                      request.output.native() + ": replacing " + conversion.replaced());
    }
    if (request.expected_bytes == 0) state.progress = ByteProgress(conversion.source().size());
    observer_.started(request, state.progress.left());
  }

  void describe_failure(Outcome& outcome, const std::exception_ptr& error) {
    outcome.totals = {};
    outcome.status = Status::Failed;
    try {
      std::rethrow_exception(error);
    } catch (const Error& failure) {
      outcome.error = failure;
      if (options_.is_batch() &&
          (failure.cause() == Cause::Inapplicable ||
           (failure.cause() == Cause::Unsupported && options_.skips_unsupported))) {
        outcome.status = Status::Skipped;
      }
      // A full disk is one failure, however many models run into it.
      if (failure.cause() == Cause::DiskFull && disk_full_.exchange(true)) {
        outcome.status = Status::NotRun;
      }
    } catch (const Cancelled& stop) {
      outcome.error = Error(stop.what());
      outcome.status = Status::NotRun;
    } catch (const std::exception& failure) {
      outcome.error = unexpected_in(outcome.request.model, failure);
    }
  }

  const ConversionOptions& options_;
  Observer& observer_;
  const ShowPlan& show_;
  std::vector<Outcome> outcomes_;
  std::vector<State> states_;
  std::atomic<bool> disk_full_ = false;
};

}  // namespace

RunResult run_conversions(std::span<const Request> requests, const ConversionOptions& options,
                          Observer& observer, const ShowPlan& show) {
  Conversions conversions(requests, options, observer, show);
  Limits limits = options.limits;
  if (options.dry_run) limits.threads = 1;
  Resources resources = resources_for(limits);
  if (options.recipe && options.recipe->measures_first()) resources.open_models = 1;
  const StageTimes times = run_pipeline(conversions, resources);
  return {conversions.take_outcomes(), times};
}

}  // namespace tbq
