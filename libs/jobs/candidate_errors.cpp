#include "jobs/candidate_errors.hpp"

#include <numeric>

#include "engine/view_reader.hpp"

namespace tbq {
namespace {

constexpr uint64_t kSampledShare = 32;
constexpr uint64_t kFewestSampled = 16384;
constexpr uint64_t kMostSampled = 262144;
// Limits on importance, as multiples of the usual. A few tokens can make a column outweigh all the
// rest. Its error must count, but in the tensor's size it would hide what the other tokens lose.
constexpr float kMostInErrors = 10000;
constexpr float kMostInSize = 100;
// The squared error of rounding to 8 bits, over the square of the block's peak.
constexpr float kInputNoise = 1.0F / (12 * 127 * 127);
// Only CPUs round so; GPUs and BLAS do not. The file has to serve both.
constexpr float kShareOfLoaders = 0.5F;

std::vector<float> tempered(Weights importance, float most) {
  std::vector<float> values(importance.begin(), importance.end());
  const size_t usual = values.size() - values.size() / 100;
  std::ranges::sort(values);
  const auto limit = static_cast<float>(
      most * ratio(std::accumulate(values.data(), values.data() + usual, 0.0), usual));
  std::ranges::transform(importance, values.begin(),
                         [=](float value) { return std::min(value, limit); });
  return values;
}

// The squared error that the loader's rounding adds to each input.
std::vector<float> input_noise(std::vector<float> squares, uint64_t block) {
  for (size_t first = 0; first < squares.size(); first += block) {
    const std::span<float> own = std::span(squares).subspan(first, block);
    std::ranges::fill(own, kShareOfLoaders * kInputNoise * std::ranges::max(own));
  }
  return squares;
}

double distance(Weights weights, Weights others, const float* costs) {
  double sum = 0;
  for (size_t at = 0; at < weights.size(); ++at) {
    const double error = weights[at] - others[at];
    sum += error * error * (costs != nullptr ? costs[at] : 1);
  }
  return sum;
}

}  // namespace

std::vector<double> candidate_errors(const Sources& sources, const PlannedTensor& planned,
                                     Weights importance) {
  const Tensor& tensor = planned.tensor;
  const uint64_t columns = tensor.columns;
  const std::vector<float> costs = tempered(importance, kMostInErrors);
  const std::vector<float> sizes = tempered(importance, kMostInSize);
  struct Noise {
    std::vector<float> of_inputs;
    double in_results = 0;
  };
  std::map<uint64_t, Noise> noises;
  for (const Candidate& candidate : planned.candidates) {
    if (costs.empty() || noises.contains(candidate.input_block)) continue;
    noises[candidate.input_block] = {input_noise(costs, candidate.input_block)};
  }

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
    // The conversion itself will name a bad weight.
    if (!range_of(weights).within(kLargestF16)) continue;
    const size_t matrix_start = row * (costs.size() / columns) / tensor.rows() * columns;
    const float* const cost = costs.empty() ? nullptr : &costs[matrix_start];
    decoded.assign(stretch.count, 0);
    squares += distance(weights, decoded, sizes.empty() ? nullptr : &sizes[matrix_start]);
    for (auto& [block, noise] : noises) {
      noise.in_results += distance(weights, decoded, &noise.of_inputs[matrix_start]);
    }
    for (size_t index = 0; index < errors.size(); ++index) {
      const Codec& codec = *planned.candidates[index].codec;
      bytes.resize(codec.bytes(tensor.dimensions(), stretch.count)[kValues]);
      if (!codec.encode({tensor.dimensions(), stretch.first, weights, importance},
                        std::min(*tensor.method, Method::Mse), {bytes}, workspace.codec)) {
        continue;
      }
      codec.decode({tensor.dimensions(), stretch, {bytes}}, decoded, workspace.codec);
      errors[index] += distance(weights, decoded, cost);
    }
  }
  for (size_t index = 0; index < errors.size(); ++index) {
    const double noise = noises[planned.candidates[index].input_block].in_results;
    errors[index] = ratio(errors[index] + noise, squares);
  }
  return errors;
}

}  // namespace tbq
