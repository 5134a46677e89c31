#include "reports/run_report.hpp"

#include <fmt/format.h>

#include "base/cancel.hpp"
#include "base/json.hpp"
#include "base/pointers.hpp"
#include "reports/markup.hpp"
#include "reports/report_files.hpp"
#include "results/describe.hpp"
#include "terminal/console.hpp"
#include "terminal/table.hpp"

namespace tbq {
namespace {

size_t count_of(std::span<const Outcome> outcomes, Status status) {
  return static_cast<size_t>(std::ranges::count(outcomes, status, &Outcome::status));
}

std::string totals_text(const Totals& totals, const Arguments& arguments) {
  const bool quantizes = arguments.options.recipe.has_value();
  std::string text =
      fmt::format("  {} -> {}", human_size(totals.input_bytes), human_size(totals.output_bytes));
  if (arguments.options.dry_run) text += fmt::format(" ({} bytes)", totals.output_bytes);
  if (quantizes) text += fmt::format(", {:.2f} bits per weight", totals.bits_per_weight());
  text += fmt::format("\n  {} {}, {} kept", counted(totals.converted_tensors, "tensor"),
                      quantizes ? "quantized" : "decoded", totals.kept_tensors);
  if (!quantizes) return text + '\n';
  return text + fmt::format(", {:.1f}% of the output's bytes unquantized\n",
                            100 * ratio(totals.kept_bytes, totals.output_bytes));
}

std::string batch_text(std::span<const Outcome> outcomes, const Arguments& arguments) {
  const std::string done =
      arguments.command == Command::Verify
          ? fmt::format("{} verified", count_of(outcomes, Status::Verified))
          : fmt::format("{} {}, {} up to date", count_of(outcomes, Status::Converted),
                        arguments.options.dry_run ? "to convert" : "converted",
                        count_of(outcomes, Status::UpToDate));
  std::string text =
      fmt::format("{}: {}, {} skipped, {} failed", counted(outcomes.size(), "model"), done,
                  count_of(outcomes, Status::Skipped), count_of(outcomes, Status::Failed));
  if (const size_t left = count_of(outcomes, Status::NotRun); left > 0) {
    const bool disk_full = std::ranges::any_of(outcomes, [](const Outcome& outcome) {
      return outcome.error && outcome.error->cause() == Cause::DiskFull;
    });
    text += fmt::format(", {} not run because {}", left,
                        disk_full ? "the disk is full" : "of the interrupt");
  }
  return text;
}

std::string junit_case(const Outcome& outcome) {
  std::string text = fmt::format(R"(    <testcase classname="tb-quant" name="{}" time="{:.3f}">)",
                                 escape_markup(outcome.request.name), outcome.seconds);
  const std::string message =
      escape_markup(outcome.message().empty() ? status_name(outcome.status) : outcome.message());
  if (outcome.went_wrong()) {
    text += fmt::format(R"(<failure message="{0}">{0}</failure>)", message);
  } else if (outcome.status == Status::Skipped) {
    text += fmt::format(R"(<skipped message="{}"/>)", message);
  } else {
    text += fmt::format("<system-out>{}: {} bytes in, {} bytes out</system-out>", message,
                        outcome.totals.input_bytes, outcome.totals.output_bytes);
  }
  return text + "</testcase>\n";
}

std::string junit_report(std::span<const Outcome> outcomes, double seconds) {
  const std::string counts =
      fmt::format(R"(name="tb-quant" tests="{}" failures="{}" errors="0" time="{:.3f}")",
                  outcomes.size(), std::ranges::count_if(outcomes, &Outcome::went_wrong), seconds);
  // Jenkins' schema has no count of skipped tests on the outer element.
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0} "
      "skipped=\"{1}\">\n",
      counts, count_of(outcomes, Status::Skipped));
  for (const Outcome& outcome : outcomes) text += junit_case(outcome);
  return text + "  </testsuite>\n</testsuites>\n";
}

}  // namespace

std::string plan_text(const Conversion& conversion) {
  constexpr std::array kActions = {"keep", "quantize", "decode"};  // In the order of Action.
  const Plan& plan = conversion.plan();
  std::vector<const PlannedTensor*> listed = pointers_to(plan.tensors);
  if (!conversion.source().has_own_order) {
    std::ranges::stable_sort(listed, precedes,
                             [](const auto* planned) -> auto& { return planned->tensor.name; });
  }
  Table table("<><<<><", {"tensor", "shape", "action", "type", "group size", "bytes", "reason"});
  for (const PlannedTensor* planned : listed) {
    const Tensor& tensor = planned->tensor;
    table.add({tensor.name, shape_text(tensor), kActions[static_cast<size_t>(planned->action)],
               tensor.codec->name(), grouping_text(tensor), std::to_string(reported_bytes(tensor)),
               planned->reason});
  }
  std::string text = table.text(columns_for_tables());
  for (const PlannedFile& file : plan.files) {
    if (file.copy_of || file.name == "README.md") {
      text += "would copy " + printable(file.name) + '\n';
    }
  }
  for (const std::string& name : plan.left_out) text += "would leave out " + printable(name) + '\n';
  for (const std::string& remark : plan.remarks) text += remark + '\n';
  if (conversion.replaced().empty()) return text;
  return text + "would replace " + printable(conversion.replaced()) + '\n';
}

std::string rules_text(const Plan& plan) {
  std::string text = "rule = [\n";
  for (const std::string& rule : plan.recipe->rules) text += "  " + Json(rule).dump() + ",\n";
  for (const PlannedTensor& planned : plan.tensors) {
    if (planned.candidates.empty()) continue;
    text += "  '^";
    // In RE2, \C is any byte. So no name can end the string or act on a terminal.
    for (const char letter : planned.tensor.name) {
      const bool is_plain = std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '_';
      text += is_plain ? std::string(1, letter) : letter == '.' ? "\\." : "\\C";
    }
    text += "$=" + planned.tensor.codec->name() + "',\n";
  }
  return text + "]\n";
}

std::string summary_text(std::span<const Outcome> outcomes, const Arguments& arguments,
                         double seconds) {
  const bool any_converted = count_of(outcomes, Status::Converted) > 0;
  if (!arguments.has_many_models && !any_converted) return "";
  std::string text = arguments.has_many_models ? batch_text(outcomes, arguments) + "; "
                                               : printable(arguments.output) + ": ";
  text += arguments.options.dry_run ? "dry run, nothing written\n"
                                    : fmt::format("done in {:.2f} s\n", seconds);
  if (any_converted) text += totals_text(converted_totals(outcomes), arguments);
  for (const Outcome& outcome : outcomes) {
    if (outcome.status != Status::Failed) continue;
    // The log has had the whole message.
    const std::string problem = outcome.error->problem();
    text += "  failed: " +
            printable(problem.empty() ? outcome.message() : outcome.request.name + ": " + problem) +
            '\n';
  }
  if (std::ranges::any_of(outcomes, &Outcome::could_be_calibrated)) {
    text += "  --method calibrated takes far longer, and loses less\n";
  }
  return text;
}

int report_outcomes(std::span<const Outcome> outcomes, const Arguments& arguments, double seconds) {
  if (!arguments.report.empty()) {
    const Cancellation it_is_still_wanted(nullptr);
    const bool is_junit = lower_case(arguments.report).ends_with(".xml");
    write_report_file(
        arguments.report,
        is_junit ? junit_report(outcomes, seconds) : report_json(outcomes, arguments, seconds),
        arguments.options.sync);
  }
  return std::ranges::any_of(outcomes, &Outcome::went_wrong) ? kExitFailed : kExitDone;
}

std::string report_json(std::span<const Outcome> outcomes, const Arguments& arguments,
                        double seconds) {
  OrderedJson models = OrderedJson::array();
  for (const Outcome& outcome : outcomes) models.push_back(outcome_json(outcome));
  return json_document({{"version", kJsonVersion},
                        {"dry_run", arguments.options.dry_run},
                        {"summary", summary_json(outcomes, seconds)},
                        {"models", std::move(models)}});
}

}  // namespace tbq
