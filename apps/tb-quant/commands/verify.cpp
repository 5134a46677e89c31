#include "base/cancel.hpp"
#include "base/text.hpp"
#include "batch/verify_folder.hpp"
#include "commands/commands.hpp"
#include "reports/report_files.hpp"
#include "reports/run_report.hpp"
#include "reports/verdict_report.hpp"
#include "results/verdict_json.hpp"
#include "terminal/progress.hpp"

namespace tbq {
namespace {

constexpr size_t kMostProblemsLogged = 20;

// Returns the first problem, if there is one.
std::optional<Error> check(const Arguments& arguments, Console& console) {
  const std::unique_ptr<Model> model = open_named_model(arguments.file);
  const std::unique_ptr<Model> source =
      arguments.model.empty() ? nullptr : open_named_model(arguments.model);

  Progress progress(arguments, console);
  const Request request = {arguments.file, arguments.file, {}};
  progress.expect({&request, 1});
  const Verification verification =
      verify(*model, source.get(), arguments.options.limits, progress);
  progress.stop();
  progress.log_times(verification.times);

  const Verdict verdict(*model, source.get(), verification, arguments.max_error);
  for (const std::string& warning : verdict.warnings) {
    console.log(Level::warn, arguments.file + ": " + warning);
  }
  console.print_result((arguments.json ? verdict_json : verdict_text)(verdict));
  for (size_t index = 0; index < std::min(verdict.problems.size(), kMostProblemsLogged); ++index) {
    console.log(Level::err, arguments.file + ": " + verdict.problems[index]);
  }
  if (verdict.problems.size() > kMostProblemsLogged) {
    console.log(Level::err, "and more; --json lists them all");
  }
  if (!arguments.html.empty()) write_report_file(arguments.html, verdict_html(verdict), Sync::No);
  return verdict.problems.empty() ? std::nullopt : std::optional(Error(verdict.problems.front()));
}

int verify_one(const Arguments& arguments, Console& console) {
  const Stopwatch watch;
  Outcome outcome = {{arguments.file, arguments.model, arguments.file}};
  try {
    outcome.error = check(arguments, console);
  } catch (const std::exception& error) {
    // A build gate that reads the JSON must get an answer for a broken file too.
    if (arguments.json) console.print_result(failure_json(arguments.file, error.what()));
    console.log(Level::err, error.what());
    outcome.error = Error(error.what());
  }
  outcome.status = outcome.error ? Status::Failed : Status::Verified;
  outcome.seconds = watch.seconds();
  return report_outcomes({&outcome, 1}, arguments, outcome.seconds);
}

// Folders that cannot be read are one failed request, so that the reports are still written.
std::vector<Request> requests_of(const Arguments& arguments, Progress& progress) {
  try {
    return pair_with_sources(arguments.file, arguments.model, arguments.excluded, progress);
  } catch (const Error& error) {
    return {{.name = arguments.file, .output = arguments.file, .refusal = error}};
  }
}

int verify_many(const Arguments& arguments, Console& console) {
  if (!arguments.html.empty()) fail_usage("--html is for one model, not a folder of them");
  Progress progress(arguments, console);
  const std::vector<Request> requests = requests_of(arguments, progress);
  progress.expect(requests);
  const std::vector<Outcome> outcomes =
      verify_all(requests, arguments.max_error, arguments.options.limits, progress);
  progress.stop();
  console.print_result(
      (arguments.json ? report_json : summary_text)(outcomes, arguments, progress.seconds()));
  return report_outcomes(outcomes, arguments, progress.seconds());
}

}  // namespace

int run_verify(const Arguments& arguments, Console& console) {
  if (arguments.progress == "json") {
    fail_usage("verify has no progress events; use --json for its result");
  }
  return arguments.has_many_models ? verify_many(arguments, console)
                                   : verify_one(arguments, console);
}

}  // namespace tbq
