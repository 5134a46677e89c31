#include "jobs/size_fit.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/text.hpp"
#include "engine/parallel.hpp"
#include "engine/view_reader.hpp"
#include "plan/settings.hpp"

namespace tbq {
namespace {

constexpr uint64_t kSampledShare = 32;
constexpr uint64_t kFewestSampled = 16384;
constexpr uint64_t kMostSampled = 262144;
// Of the mean of the others. A few tokens can make a column outweigh all the rest, which would
// hide what the other tokens lose.
constexpr float kMostImportance = 100;

std::vector<float> tempered(Weights importance) {
  std::vector<float> values(importance.begin(), importance.end());
  if (values.empty()) return values;
  std::ranges::sort(values);
  const size_t usual = values.size() - values.size() / 100;
  const auto limit = static_cast<float>(
      kMostImportance * ratio(std::accumulate(values.data(), values.data() + usual, 0.0), usual));
  std::ranges::transform(importance, values.begin(),
                         [=](float value) { return std::min(value, limit); });
  return values;
}

// The squared error of each candidate over the weights' own squares, on evenly spaced rows.
std::vector<double> relative_errors(const Sources& sources, const PlannedTensor& planned,
                                    Weights importance) {
  const Tensor& tensor = planned.tensor;
  const uint64_t columns = tensor.columns;
  const std::vector<float> costs = tempered(importance);
  const uint64_t wanted = std::clamp(tensor.count / kSampledShare, kFewestSampled, kMostSampled);
  const uint64_t rows = std::min(ceil_div(wanted, std::max<uint64_t>(columns, 1)), tensor.rows());
  const Piece no_piece;
  Workspace workspace;
  PieceReader reader(sources, no_piece, workspace, {});
  std::vector<uint8_t> bytes;
  std::vector<float> decoded;
  std::vector<double> errors(planned.candidates.size());
  double squares = 0;
  for (uint64_t taken = 0; taken < rows; ++taken) {
    const uint64_t row = (2 * taken + 1) * tensor.rows() / (2 * rows);
    const Stretch stretch = {row * columns, std::min(columns, kChunkWeights)};
    const Weights weights = read_weights(reader, sources.model(), planned.view, stretch, workspace);
    const float* const cost =
        costs.empty() ? nullptr : &costs[row * (costs.size() / columns) / tensor.rows() * columns];
    const auto distance = [&] {
      double sum = 0;
      for (size_t at = 0; at < decoded.size(); ++at) {
        const double error = weights[at] - decoded[at];
        sum += error * error * (cost != nullptr ? cost[at] : 1);
      }
      return sum;
    };
    // The conversion itself will name a bad weight.
    if (!range_of(weights).within(kLargestF16)) continue;
    decoded.assign(stretch.count, 0);
    squares += distance();
    for (size_t index = 0; index < errors.size(); ++index) {
      const Codec& codec = *planned.candidates[index];
      bytes.resize(codec.bytes(tensor.dimensions(), stretch.count)[kValues]);
      if (!codec.encode({tensor.dimensions(), stretch.first, weights, importance},
                        std::min(*tensor.method, Method::Mse), {bytes}, workspace.codec)) {
        continue;
      }
      codec.decode({tensor.dimensions(), stretch, {bytes}}, decoded, workspace.codec);
      errors[index] += distance();
    }
  }
  for (double& error : errors) error = ratio(error, squares);
  return errors;
}

}  // namespace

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

void SizeFit::run(const InputSquares& measured) {
  const Sources sources(source_);
  std::vector<std::vector<Option>> options(open_.size());
  in_parallel(open_.size(), [&](size_t index) {
    const PlannedTensor& planned = *open_[index];
    const auto found = measured.find(planned.view.slices.front().tensor);
    const std::vector<double> errors = relative_errors(
        sources, planned, found != measured.end() ? Weights(found->second) : planned.importance);
    for (size_t option = 0; option < errors.size(); ++option) {
      options[index].push_back({bytes_with(planned.tensor, *planned.candidates[option]),
                                planned.sensitivity * errors[option]});
    }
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

void SizeFit::take(std::span<const std::vector<Option>> options, uint64_t budget) {
  const std::vector<size_t> chosen = choose_within(options, budget, max_size_ / 200);
  double total = 0;
  for (size_t index = 0; index < open_.size(); ++index) total += options[index][chosen[index]].loss;
  for (size_t index = 0; index < open_.size(); ++index) {
    PlannedTensor& planned = *open_[index];
    planned.tensor.store_with(planned.candidates[chosen[index]]);
    planned.tensor.method = planned.tensor.codec->method_for(methods_[index]);
    const double loss = options[index][chosen[index]].loss;
    planned.reason = fmt::format("fits the size; {:.2f}% of the loss", 100 * ratio(loss, total));
    if (chosen[index] + 1 == planned.candidates.size()) continue;
    planned.reason +=
        fmt::format(", {:.2f}% as {}", 100 * ratio(options[index][chosen[index] + 1].loss, total),
                    planned.candidates[chosen[index] + 1]->name());
  }
  lay_out_();
}

}  // namespace tbq
