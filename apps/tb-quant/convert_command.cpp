#include "base/text.hpp"
#include "batch/batch.hpp"
#include "commands.hpp"
#include "engine/convert.hpp"
#include "progress.hpp"
#include "run_report.hpp"
#include "side_files.hpp"

namespace tbq {
namespace {

RunResult run(std::span<const Request> requests, const ConversionOptions& options,
              const Arguments& arguments, Console& console, Progress& progress) {
  progress.expect(requests);
  if (!arguments.dry_run) return convert_all(requests, options, progress);
  return rehearse_all(
      requests, options, progress, [&](const Request& request, const Conversion& conversion) {
        if (arguments.command != Command::Batch) return console.print_result(plan_text(conversion));
        console.print_result(printable(request.model.native() + " -> " + request.output.native()) +
                             " (" + counted(conversion.plan().totals.output_bytes, "byte") + ")\n" +
                             plan_text(conversion) + '\n');
      });
}

}  // namespace

int run_conversions(const Arguments& arguments, Console& console) {
  Progress progress(arguments, console);
  RunResult result;
  if (arguments.command == Command::Batch) {
    const Batch batch(arguments.model, arguments.output, arguments.shard, arguments.options,
                      progress);
    if (!arguments.dry_run) batch.prepare_output();
    result = run(batch.requests(), batch.options(), arguments, console, progress);
  } else {
    const Request request = {arguments.model, arguments.model, arguments.output};
    result = run({&request, 1}, arguments.options, arguments, console, progress);
  }
  progress.stop();
  progress.log_times(result.times);
  progress.summarize(result.outcomes);

  const std::string summary = summary_text(result.outcomes, arguments, progress.seconds());
  if (!summary.empty()) console.log_to_file(Level::info, summary.substr(0, summary.find('\n')));
  console.print_result(summary);
  if (!arguments.report.empty()) {
    write_side_file(arguments.report, report_text(result.outcomes, arguments, progress.seconds()),
                    arguments.options.sync);
  }
  const auto went_wrong = [](const Outcome& outcome) {
    return outcome.status == Status::Failed || outcome.status == Status::NotRun;
  };
  return std::ranges::any_of(result.outcomes, went_wrong) ? kExitFailed : kExitDone;
}

}  // namespace tbq
