#include "batch/batch.hpp"

#include "base/pointers.hpp"
#include "batch/conflicts.hpp"
#include "batch/discovery.hpp"
#include "jobs/run.hpp"
#include "plan/assign.hpp"

namespace tbq {
namespace {

// Looking at a model opens it twice, which would show in a batch of thousands of small ones.
constexpr size_t kMostLookedAhead = 32;

// A recipe that would skip every model is a mistake, such as a GGUF type without --format.
void require_recipe_applies(const ConversionOptions& options, std::span<const Request> requests,
                            const fs::path& source) {
  std::exception_ptr mismatch;
  for (const Request& request : requests) {
    if (request.refusal) continue;
    const Format& format = *options.format_for(request.format);
    try {
      require_convertible(*request.format, format, source);
      return require_applicable(*options.recipe, format, source);
    } catch (const Error&) {
      mismatch = std::current_exception();
    }
  }
  if (mismatch) std::rethrow_exception(mismatch);
}

// Reads only as many indexes as it takes to find a match for each rule.
void require_rules_match(const ConversionOptions& options, std::span<const Request> requests,
                         const fs::path& source) {
  const Recipe& recipe = *options.recipe;
  RuleUse use(recipe.rules);
  const fs::path no_output;
  bool any_read = false;
  for (const Request& request : requests) {
    if (use.is_complete()) return;
    try {
      const std::unique_ptr<Model> model = open_model(request.model);
      const Format& format = output_format(*model, no_output, options.format);
      const std::unique_ptr<Policy> policy = format.policy(*model, recipe);
      for (const PlannedTensor& planned : format.tensors_for(*model)) {
        use.note(planned.tensor, *policy);
      }
      any_read = true;
    } catch (const Error&) {
      continue;  // The model fails in its turn.
    }
  }
  if (any_read) use.require_complete(source);
}

void remove_abandoned_under(const fs::path& root) {
  const auto visit = [](const fs::path& /*folder*/, Listing& entries) {
    std::erase_if(entries, [](const fs::directory_entry& entry) {
      remove_if_abandoned(entry.path());
      return is_temporary_name(entry.path());
    });
  };
  walk_folders(root, visit, [](const fs::path&, const Error&) {});
}

}  // namespace

Batch::Batch(const fs::path& source, const fs::path& output, Share share,
             std::span<const std::string> excluded, ConversionOptions options, Observer& observer)
    : output_(output), options_(std::move(options)), records_(output, options_, observer) {
  const std::vector<Request> all = find_models(source, output, options_.format, observer);
  if (all.empty()) fail(source, "no model found under it", "check the folder");
  requests_ = all;
  exclude_models(requests_, excluded);
  require_no_conflicts(requests_, all, output, options_.copy);
  require_recipe_applies(options_, requests_, source);
  require_rules_match(options_, requests_, source);
  requests_ = share_of(requests_, share);
  options_.history_of = [this](const Request& request) {
    require_not_inside_a_model(request, output_);
    return records_.history_of(request);
  };
}

void Batch::look_ahead() {
  std::vector<Request*> largest = pointers_to(requests_);
  std::ranges::stable_sort(largest, std::greater(), &Request::expected_bytes);
  largest.resize(std::min(largest.size(), kMostLookedAhead));
  std::vector<Request> sample;
  sample.reserve(largest.size());
  for (const Request* request : largest) sample.push_back(*request);

  ConversionOptions rehearsal = options_;
  rehearsal.dry_run = true;
  rehearsal.stops_once_assigned = true;
  Observer quiet;
  const RunResult result = run_conversions(sample, rehearsal, quiet);
  for (size_t index = 0; index < largest.size(); ++index) {
    largest[index]->may_be_work = result.outcomes[index].status == Status::Converted;
  }
}

void Batch::prepare_output() const {
  create_folders(resolve(records_.folder()));
  remove_abandoned_under(output_);
}

}  // namespace tbq
