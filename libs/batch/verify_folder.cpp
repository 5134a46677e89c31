#include "batch/verify_folder.hpp"

#include <set>

#include "base/cancel.hpp"
#include "base/stopwatch.hpp"
#include "batch/discovery.hpp"
#include "formats/format.hpp"
#include "jobs/verdict.hpp"

namespace tbq {
namespace {

// By the output that a batch gives each, in whichever format it may be asked for.
std::map<fs::path, Request> sources_by_output(const fs::path& sources, const fs::path& outputs,
                                              Observer& observer) {
  std::map<fs::path, Request> found;
  for (const Format* format : formats()) {
    for (const Request& request : find_models(sources, outputs, format, observer)) {
      if (request.format == nullptr || !format->can_be_made_from(*request.format)) continue;
      if (format == request.format || !found.contains(request.output)) {
        found[request.output] = request;
      }
    }
  }
  return found;
}

// A batch skips what is quantized already, and what the outputs' formats cannot be made from.
Cause cause_of_absence(const Request& source, const std::set<const Format*>& output_formats) {
  for (const Format* format : output_formats) {
    try {
      const std::unique_ptr<Model> model = open_model(source.model);
      if (model->is_quantized() || !format->can_be_made_from(*model->format)) continue;
      const Recipe any;
      format->policy(*model, any);
      return Cause::General;
    } catch (const Error& error) {
      if (error.cause() != Cause::Inapplicable && error.cause() != Cause::Unsupported) {
        return Cause::General;
      }
    }
  }
  return Cause::Inapplicable;
}

// Passes on a verification's progress under the request's name.
class Relay final : public Observer {
 public:
  Relay(const Request& request, Observer& observer) : request_(request), observer_(observer) {}

  void started(const Request& /*request*/, uint64_t bytes) override {
    bytes_ = bytes;
    observer_.started(request_, progress_.left());
  }
  void advanced(uint64_t bytes) override {
    progress_.reach(ratio(done_ += bytes, bytes_), observer_);
  }

  void noted(Severity severity, std::string_view subject, std::string_view text) override {
    observer_.noted(severity, subject, text);
  }
  uint64_t bytes_left() const { return progress_.left(); }

 private:
  const Request& request_;
  Observer& observer_;
  uint64_t bytes_ = 0;
  uint64_t done_ = 0;

  ByteProgress progress_{request_.expected_bytes};
};

Totals check(const Request& request, std::optional<double> max_error, const Limits& limits,
             Observer& observer) {
  if (request.refusal) throw Error(*request.refusal);
  const std::unique_ptr<Model> model = open_model(request.output);
  const std::unique_ptr<Model> source = request.model.empty() ? nullptr : open_model(request.model);
  const Verdict verdict(*model, source.get(), verify(*model, source.get(), limits, observer),
                        max_error);
  for (const std::string& warning : verdict.warnings) {
    observer.noted(Severity::Warning, request.name, request.output.native() + ": " + warning);
  }
  if (verdict.problems.empty()) {
    return {.input_bytes = source ? source->size() : 0, .output_bytes = model->size()};
  }
  fail(request.output, verdict.problems.front(), "verify it alone for all details");
}

}  // namespace

std::vector<Request> pair_with_sources(const fs::path& outputs, const fs::path& sources,
                                       std::span<const std::string> excluded, Observer& observer) {
  std::vector<Request> requests = find_models(outputs, outputs, nullptr, observer);
  if (requests.empty()) fail(outputs, "no model found under it", "check the folder");
  std::map<fs::path, Request> by_output;
  if (!sources.empty()) by_output = sources_by_output(sources, outputs, observer);
  std::map<std::string, Request> unpaired;
  for (const auto& [output, source] : by_output) unpaired[source.place] = source;

  std::set<const Format*> output_formats;
  for (Request& request : requests) {
    if (request.format != nullptr) output_formats.insert(request.format);
    request.output = std::exchange(request.model, {});
    if (const auto found = by_output.find(request.output); found != by_output.end()) {
      request.name = found->second.name;
      request.model = found->second.model;
      unpaired.erase(found->second.place);
    } else if (!sources.empty()) {
      request.refusal = error_in(request.output, "it has no source under " + sources.native(),
                                 "delete it, or leave it out with --exclude");
    }
  }
  for (auto& [place, source] : unpaired) {
    source.refusal =
        error_in(source.model, "it has no output", "convert it, or leave it out with --exclude",
                 cause_of_absence(source, output_formats));
    source.may_be_work = false;
    requests.push_back(std::move(source));
  }
  exclude_models(requests, excluded);
  return requests;
}

std::vector<Outcome> verify_all(std::span<const Request> requests, std::optional<double> max_error,
                                const Limits& limits, Observer& observer) {
  std::vector<Outcome> outcomes;
  for (const Request& request : requests) {
    const Stopwatch watch;
    Outcome& outcome = outcomes.emplace_back(Outcome{request});
    Relay relay(request, observer);
    try {
      throw_if_cancelled();
      outcome.totals = check(request, max_error, limits, relay);
      outcome.status = Status::Verified;
    } catch (const Error& error) {
      outcome.error = error;
      outcome.status = error.cause() == Cause::Inapplicable ? Status::Skipped : Status::Failed;
    } catch (const Cancelled&) {
      continue;
    } catch (const std::exception& failure) {
      outcome.error = unexpected_in(request.output, failure);
      outcome.status = Status::Failed;
    }
    outcome.seconds = watch.seconds();
    observer.finished(outcome, relay.bytes_left());
  }
  return outcomes;
}

}  // namespace tbq
