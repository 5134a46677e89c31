#include "jobs/evaluate.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "commands/commands.hpp"
#include "formats/token_file.hpp"
#include "terminal/progress.hpp"

namespace tbq {
namespace {

std::string evaluation_text(const Evaluation& found, const Arguments& arguments) {
  return fmt::format(
      "{}, against {}\n"
      "  KL divergence   {:.5f} +- {:.5f} nats\n"
      "  same top token  {:.1f}%\n"
      "  perplexity      {:.3f}, from {:.3f}\n"
      "  on              {} of {}\n",
      printable(arguments.file), printable(arguments.model), found.divergence,
      found.divergence_error, 100 * found.same_top_token, found.perplexity, found.source_perplexity,
      counted(found.predictions, "token"),
      arguments.tokens.empty() ? "the source's own text" : printable(arguments.tokens));
}

std::string evaluation_json(const Evaluation& found, const Arguments& arguments, bool is_ok) {
  return json_document({{"version", kJsonVersion},
                        {"file", arguments.file},
                        {"source", arguments.model},
                        {"ok", is_ok},
                        {"tokens", found.predictions},
                        {"kl", found.divergence},
                        {"kl_standard_error", found.divergence_error},
                        {"same_top_token", found.same_top_token},
                        {"perplexity", found.perplexity},
                        {"source_perplexity", found.source_perplexity}});
}

}  // namespace

int run_evaluate(const Arguments& arguments, Console& console) {
  const std::unique_ptr<Model> model = open_named_model(arguments.file);
  const std::unique_ptr<Model> source = open_named_model(arguments.model);
  TextChoice choice = {nullptr, kDefaultEvaluationTokens, arguments.seed};
  if (!arguments.tokens.empty()) choice = {read_token_file(arguments.tokens, 2), UINT64_MAX};

  Progress progress(arguments, console);
  const Request request = {arguments.file, arguments.file, {}};
  progress.expect({&request, 1});
  const Evaluation found = evaluate(*model, *source, choice, arguments.options.limits, progress);
  progress.stop();
  progress.deliver_events();

  const bool is_ok = std::isfinite(found.divergence) &&
                     found.divergence <= arguments.max_kl.value_or(found.divergence);
  console.print_result(arguments.json ? evaluation_json(found, arguments, is_ok)
                                      : evaluation_text(found, arguments));
  if (is_ok) return kExitDone;
  console.log(Level::err,
              std::isfinite(found.divergence)
                  ? fmt::format("{}: its KL divergence of {:.5g} is above --max-kl {}",
                                arguments.file, found.divergence, *arguments.max_kl)
                  : arguments.file + ": it or its source predicts NaN; check both with 'verify'");
  return kExitFailed;
}

}  // namespace tbq
