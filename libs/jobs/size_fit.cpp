#include "jobs/size_fit.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/text.hpp"
#include "engine/parallel.hpp"
#include "jobs/candidate_errors.hpp"
#include "plan/settings.hpp"

namespace tbq {

SizeFit::SizeFit(const Model& source, Plan& plan, uint64_t max_size, std::function<void()> lay_out)
    : source_(source), plan_(plan), max_size_(max_size), lay_out_(std::move(lay_out)) {
  for (PlannedTensor& planned : plan.tensors) {
    if (planned.candidates.empty()) continue;
    open_.push_back(&planned);
    const bool is_calibrated = planned.tensor.method == Method::Calibrated;
    const Method asked = parse_method(plan.recipe->method);
    methods_.push_back(is_calibrated ? asked : std::min(asked, Method::Mse));
  }
  if (size() <= max_size) return;
  plan.recipe->max_size = std::to_string(size());  // Its digits take room too.
  lay_out_();
  fail(source.path,
       fmt::format("it does not fit {}: the least possible is {} bytes", human_size(max_size),
                   size()),
       fmt::format("give --max-size {}M or more", ceil_div(size(), kMiB)));
}

uint64_t SizeFit::bytes_with(const Tensor& tensor, const Codec& codec) const {
  return round_up(codec.bytes(tensor.dimensions(), tensor.count)[kValues], plan_.alignment);
}

// Also drops each candidate that another beats in no more bytes, except for the largest.
std::vector<Option> SizeFit::options_of(PlannedTensor& planned,
                                        std::span<const double> errors) const {
  std::vector<Option> options;
  const std::vector<Candidate> all = std::exchange(planned.candidates, {});
  for (size_t index = 0; index < all.size(); ++index) {
    const Option option = {bytes_with(planned.tensor, *all[index].codec),
                           planned.sensitivity * errors[index]};
    if (index > 0 && index + 1 < all.size() && option.loss > options.back().loss) continue;
    if (index > 0 && option.bytes == options.back().bytes) {
      options.pop_back();
      planned.candidates.pop_back();
    }
    options.push_back(option);
    planned.candidates.push_back(all[index]);
  }
  return options;
}

void SizeFit::run(const InputSquares& measured) {
  const Sources sources(source_);
  std::vector<std::vector<Option>> options(open_.size());
  in_parallel(open_.size(), [&](size_t index) {
    PlannedTensor& planned = *open_[index];
    const auto found = measured.find(planned.view.slices.front().tensor);
    const Weights importance =
        found != measured.end() ? Weights(found->second) : planned.importance;
    options[index] = options_of(planned, candidate_errors(sources, planned, importance));
  });
  uint64_t least = 0;
  for (const std::vector<Option>& list : options) least += list.front().bytes;
  // The header names some methods, so its own size can change by a little with the choice.
  for (uint64_t spare = max_size_ - size();; spare -= std::min(spare, size() - max_size_)) {
    take(options, least + spare);
    if (size() <= max_size_) break;
  }
  plan_.remarks.emplace_back("read a sample of the weights to choose these types");
}

void SizeFit::follow(const Model& earlier) {
  for (auto [planned, found] : std::views::zip(plan_.tensors, earlier.tensors)) {
    planned.tensor.store_with(found.codec);
  }
  lay_out_();
}

void SizeFit::take(std::span<const std::vector<Option>> options, uint64_t budget) {
  const std::vector<size_t> chosen = choose_within(options, budget, max_size_ / 200);
  double total = 0;
  for (size_t index = 0; index < open_.size(); ++index) total += options[index][chosen[index]].loss;
  for (size_t index = 0; index < open_.size(); ++index) {
    PlannedTensor& planned = *open_[index];
    planned.tensor.store_with(planned.candidates[chosen[index]].codec);
    planned.tensor.method = planned.tensor.codec->method_for(methods_[index]);
    const double loss = options[index][chosen[index]].loss;
    planned.reason = fmt::format("fits the size; {:.2f}% of the loss", 100 * ratio(loss, total));
    if (chosen[index] + 1 == planned.candidates.size()) continue;
    planned.reason +=
        fmt::format(", {:.2f}% as {}", 100 * ratio(options[index][chosen[index] + 1].loss, total),
                    planned.candidates[chosen[index] + 1].codec->name());
  }
  lay_out_();
}

}  // namespace tbq
