#include "base/text.hpp"
#include "commands/commands.hpp"

#include "reports/report_files.hpp"
#include "reports/verdict_report.hpp"
#include "terminal/progress.hpp"

namespace tbq {
namespace {

constexpr size_t kMostProblemsLogged = 20;

int check(const Arguments& arguments, Console& console) {
  const std::unique_ptr<Model> model = open_model(arguments.file);
  const std::unique_ptr<Model> source =
      arguments.model.empty() ? nullptr : open_model(arguments.model);

  Progress progress(arguments, console);
  const Request request = {arguments.file, arguments.file, {}};
  progress.expect({&request, 1});
  const Verification verification =
      verify(*model, source.get(), arguments.options.limits, progress);
  progress.stop();
  progress.log_times(verification.times);

  for (const std::string& name : model->altered_files()) {
    console.log(Level::warn,
                arguments.file + ": " + in_quotes(name) + " is missing or has been edited");
  }
  const Verdict verdict(*model, source.get(), verification, arguments.max_error);
  console.print_result((arguments.json ? verdict_json : verdict_text)(verdict));
  for (size_t index = 0; index < std::min(verdict.problems.size(), kMostProblemsLogged); ++index) {
    console.log(Level::err, arguments.file + ": " + verdict.problems[index]);
  }
  if (verdict.problems.size() > kMostProblemsLogged) {
    console.log(Level::err, "and more; --json lists them all");
  }
  if (!arguments.html.empty()) write_report_file(arguments.html, verdict_html(verdict), Sync::No);
  return verdict.problems.empty() ? kExitDone : kExitFailed;
}

}  // namespace

int run_verify(const Arguments& arguments, Console& console) {
  if (arguments.progress == "json") {
    throw Error("verify has no progress events; use --json for its result", Cause::Usage);
  }
  try {
    return check(arguments, console);
  } catch (const std::exception& error) {
    // A build gate that reads the JSON must get an answer for a broken file too.
    if (arguments.json) {
      console.print_result(json_document({{"version", kJsonVersion},
                                          {"file", arguments.file},
                                          {"ok", false},
                                          {"problems", {error.what()}}}));
    }
    throw;
  }
}

}  // namespace tbq
