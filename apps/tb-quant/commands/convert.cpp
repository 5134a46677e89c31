#include <sstream>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "batch/batch.hpp"
#include "commands/commands.hpp"
#include "io/hub_cache.hpp"
#include "jobs/run.hpp"
#include "reports/report_files.hpp"
#include "reports/run_report.hpp"
#include "terminal/progress.hpp"

namespace tbq {
namespace {

RunResult run(std::span<const Request> requests, const ConversionOptions& options, Console& console,
              Progress& progress, bool as_rules = false) {
  progress.expect(requests);
  return run_conversions(
      requests, options, progress, [&](const Request& request, const Conversion& conversion) {
        if (as_rules) return console.print_result(rules_text(conversion.plan()));
        if (!options.is_batch()) return console.print_result(plan_text(conversion));
        const uint64_t size = conversion.plan().totals(conversion.source()).output_bytes;
        console.print_result(printable(request.model.native() + " -> " + request.output.native()) +
                             " (" + counted(size, "byte") + ")\n" + plan_text(conversion) + '\n');
      });
}

RunResult run_batch(const Arguments& arguments, Console& console, Progress& progress) {
  try {
    Batch batch(arguments.model, arguments.output, arguments.share, arguments.excluded,
                arguments.options, progress);
    if (progress.is_shown()) batch.look_ahead();
    if (!arguments.options.dry_run) batch.prepare_output();
    return run(batch.requests(), batch.options(), console, progress);
  } catch (const Cancelled&) {
    // Before the models are known. A report of an earlier run must not stand for this one.
    return {{{{arguments.model, arguments.model, arguments.output}}}};
  }
}

}  // namespace

int run_convert(const Arguments& arguments, Console& console) {
  Progress progress(arguments, console);
  const std::string id = hub_id_of(arguments.model);
  const Request request = {id.empty() ? arguments.model : id, arguments.model, arguments.output};
  const RunResult result =
      arguments.command == Command::Batch
          ? run_batch(arguments, console, progress)
          : run({&request, 1}, arguments.options, console, progress, arguments.print_rules);
  const Cancellation reports_are_still_wanted(nullptr);
  progress.stop();
  progress.log_times(result.times);
  progress.summarize(result.outcomes);

  const std::string summary = summary_text(result.outcomes, arguments, progress.seconds());
  std::istringstream lines(summary);
  for (std::string line; std::getline(lines, line);) console.log_to_file(Level::info, line);
  if (!arguments.print_rules) console.print_prose(summary);
  const int status = report_outcomes(result.outcomes, arguments, progress.seconds());
  progress.deliver_events();
  return status;
}

}  // namespace tbq
