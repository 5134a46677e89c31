#include "results/gaussian.hpp"

#include <random>

#include "jobs/verdict.hpp"

namespace tbq {
namespace {

double measure(const Codec& codec, Dimensions whole, Method method, float spread) {
  const uint64_t count = std::min(whole.count, codec.chunk_weights(whole));
  const Dimensions sample = {count, std::min(whole.columns, count)};
  std::mt19937 random(static_cast<unsigned>(count));
  std::normal_distribution<float> normal(0, spread);
  std::vector<float> weights(count);
  for (float& weight : weights) weight = normal(random);

  PerPart<std::vector<uint8_t>> memory;
  for (size_t part = 0; part < kParts; ++part) {
    memory[part].resize(codec.bytes(sample, count)[part]);
  }
  const PerPart<MutableBytes> parts = {memory[0], memory[1], memory[2]};
  const PlainChunk chunk = {sample, 0, weights};
  Scratch scratch;
  // A survey that yields a header would make a tensor that this codec does not decode.
  if (const auto survey = codec.survey(sample, method); survey && survey->header().empty()) {
    for (unsigned pass = 0; pass < survey->passes(); ++pass) {
      const std::function<void()> take_in = survey->measure(pass, chunk, method);
      if (!take_in) return 0;
      take_in();
    }
    survey->encode(chunk, method, parts, scratch);
  } else if (!codec.encode(chunk, method, parts, scratch)) {
    return 0;
  }
  std::vector<float> decoded(count);
  codec.decode({sample, {0, count}, {parts[0], parts[1], parts[2]}}, decoded, scratch);
  return relative_error(deviation_of(weights, decoded));
}

}  // namespace

double GaussianErrors::of(const Tensor& tensor, double mean_square) {
  const auto spread = static_cast<float>(std::sqrt(mean_square));
  if (!std::isnormal(spread)) return 0;
  const Encoding& encoding = tensor.encoding();
  const Method method = std::min(tensor.method.value_or(Method::MinMax), Method::Mse);
  double& error = known_[{encoding.name, encoding.asymmetric, encoding.group_size, method}];
  if (error == 0) error = measure(*tensor.codec, tensor.dimensions(), method, spread);
  return error;
}

}  // namespace tbq
