#include "tbquant/tbquant.hpp"

#include <atomic>

#include "base/cancel.hpp"
#include "jobs/run.hpp"
#include "results/inspection.hpp"
#include "results/verdict_json.hpp"

namespace tbquant {
namespace {

// With one model, the engine's calls come one at a time.
class Callbacks final : public tbq::Observer {
 public:
  Callbacks(const Options& options, Summary& summary) : options_(options), summary_(summary) {}

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  void started(const tbq::Request& /*request*/, uint64_t bytes) override {
    progress_.total_bytes = bytes;
  }

  void entered(const tbq::Phase& phase) override {
    progress_.phase = phase.name;
    progress_.layer = phase.layer;
    progress_.layers = phase.layers;
  }

  void advanced(uint64_t bytes) override {
    progress_.done_bytes += bytes;
    try {
      if (options_.on_progress && !failed_) options_.on_progress(progress_);
    } catch (...) {
      failure_ = std::current_exception();
      failed_ = true;
    }
  }

  void noted(tbq::Severity /*severity*/, std::string_view /*subject*/,
             std::string_view text) override {
    summary_.notes.emplace_back(text);
  }

  bool is_cancelled() const { return failed_ || options_.stop_token.stop_requested(); }

 private:
  const Options& options_;
  Summary& summary_;
  Progress progress_;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
};

tbq::Outcome run(const tbq::Request& request, const Options& options, Callbacks& callbacks) {
  try {
    tbq::ConversionOptions conversion;
    const auto spelled = [](std::optional<uint64_t> number) {
      return number ? std::to_string(*number) : "";
    };
    conversion.recipe = tbq::make_recipe({.dtype = options.dtype,
                                          .scheme = options.scheme,
                                          .group_size = options.group_size,
                                          .method = options.method,
                                          .rules = options.rules,
                                          .pure = options.pure,
                                          .imatrix = options.imatrix,
                                          .calibration = options.calibration,
                                          .calibration_tokens = spelled(options.calibration_tokens),
                                          .seed = spelled(options.seed),
                                          .max_size = options.max_size});
    if (!options.format.empty()) conversion.format = &tbq::format_named(options.format);
    conversion.copy = options.copy;
    conversion.force = options.force;
    conversion.sync = options.sync ? tbq::Sync::Yes : tbq::Sync::No;
    conversion.limits = {options.threads, options.max_memory};
    const tbq::Cancellation cancellation([&] { return callbacks.is_cancelled(); });
    return tbq::run_conversions({&request, 1}, conversion, callbacks).outcomes.front();
  } catch (const tbq::Error& error) {
    throw Error(error.what());
  }
}

}  // namespace

Summary convert(const std::filesystem::path& model, const std::filesystem::path& output,
                const Options& options) {
  Summary summary;
  Callbacks callbacks(options, summary);
  const tbq::Outcome outcome = run({model, model, output}, options, callbacks);
  callbacks.rethrow_failure();
  if (outcome.status == tbq::Status::NotRun) throw Cancelled("the conversion was cancelled");
  if (outcome.status != tbq::Status::Converted) throw Error(outcome.message());
  summary.quantized_tensors = outcome.totals.converted_tensors;
  summary.kept_tensors = outcome.totals.kept_tensors;
  summary.input_bytes = outcome.totals.input_bytes;
  summary.output_bytes = outcome.totals.output_bytes;
  return summary;
}

std::string inspect(const std::filesystem::path& file) {
  try {
    return tbq::inspection_json(*tbq::open_named_model(file));
  } catch (const tbq::Error& error) {
    throw Error(error.what());
  }
}

std::string verify(const std::filesystem::path& file, const VerifyOptions& options) {
  if (options.max_error && options.model.empty()) throw Error("max_error needs the source model");
  try {
    const tbq::Cancellation cancellation([&] { return options.stop_token.stop_requested(); });
    const auto model = tbq::open_named_model(file);
    const auto source = options.model.empty() ? nullptr : tbq::open_named_model(options.model);
    tbq::Observer quiet;
    const tbq::Verification found = tbq::verify(*model, source.get(), {options.threads}, quiet);
    return tbq::verdict_json({*model, source.get(), found, options.max_error});
  } catch (const tbq::Error& error) {
    return tbq::failure_json(file, error.what());
  } catch (const tbq::Cancelled&) {
    throw Cancelled("the verification was cancelled");
  }
}

}  // namespace tbquant
