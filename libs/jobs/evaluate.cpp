#include "jobs/evaluate.hpp"

#include "calibrate/predictions.hpp"
#include "engine/parallel.hpp"
#include "output/source_hash.hpp"

namespace tbq {
namespace {

struct Comparison {
  double divergence = 0;
  double loss = 0;
  double source_loss = 0;
  bool same_top_token = false;
};

// Overwrites both.
Comparison compare(std::span<float> logits, std::span<float> source_logits, uint32_t next) {
  thread_local Buffer<float> buffer;
  Comparison found = {0, -logits[next], -source_logits[next],
                      std::ranges::max_element(logits) - logits.begin() ==
                          std::ranges::max_element(source_logits) - source_logits.begin()};
  const std::span<float> gaps = buffer.take(logits.size());
  std::ranges::copy(logits, gaps.begin());
  blend(gaps, -1, source_logits);
  const double total = softmax(logits);
  const double source_total = softmax(source_logits);
  found.loss += total;
  found.source_loss += source_total;
  found.divergence = dot(source_logits, gaps) + (total - source_total);
  return found;
}

Evaluation sum_up(std::span<const Comparison> comparisons, std::span<const size_t> lengths) {
  Evaluation sums;
  double squares = 0;
  for (const size_t length : lengths) {
    for (const Comparison& one : comparisons.first(length - 1)) {
      ++sums.predictions;
      sums.divergence += one.divergence;
      squares += one.divergence * one.divergence;
      sums.same_top_token += one.same_top_token ? 1 : 0;
      sums.perplexity += one.loss;
      sums.source_perplexity += one.source_loss;
    }
    comparisons = comparisons.subspan(length);
  }
  const uint64_t count = sums.predictions;
  const double mean = std::max(ratio(sums.divergence, count), 0.0);  // Keeps NaN.
  return {count,
          mean,
          std::sqrt(ratio(std::max(ratio(squares, count) - mean * mean, 0.0), count - 1)),
          ratio(sums.same_top_token, count),
          std::exp(ratio(sums.perplexity, count)),
          std::exp(ratio(sums.source_perplexity, count))};
}

}  // namespace

Evaluation evaluate(const Model& model, const Model& source, TextChoice choice,
                    const Limits& limits, Observer& observer) {
  const Decoder decoder(source, "measure it with transformers or llama-perplexity");
  WeightReader weights(model, source);
  weights.stand_in(decoder.head.tensor, decoder.embedding);
  const WeightReader source_weights(source);
  if (choice.file && std::ranges::max(choice.file->text.lengths) < 2) {
    fail(choice.file->path, "too few tokens: no sequence has two", "give longer sequences");
  }
  choice.seed = ~choice.seed;
  ModelText text(decoder, choice);
  const Cost cost = text.cost().then(Predictions::cost(decoder, text.size(), 2));
  const unsigned threads = cost.threads_within(limits, source);

  ByteProgress progress(source.size());
  observer.started({model.path, model.path}, source.size());
  Meter meter(cost.work, progress.reporter(observer));
  std::vector<Comparison> comparisons(text.size());
  with_threads(threads, [&] {
    if (!model.source_hash.empty() && model.source_hash != hash_of_weights(source)) {
      fail(model.path, "it was calibrated from other weights than " + source.path.native(),
           "give --model the checkpoint that it was converted from");
    }
    text.fill(source_weights, meter);
    const std::vector<uint32_t>& ids = text.tokens().ids;
    Predictions original(decoder, source_weights, text, meter, "running the source");
    Predictions converted(decoder, weights, text, meter, "running the conversion");
    meter.begin({"comparing"});
    for (size_t first = 0; first < ids.size(); first += Predictions::kTokensAtOnce) {
      const size_t count = std::min(Predictions::kTokensAtOnce, ids.size() - first);
      const MatrixView source_logits = original.logits(first, count, meter);
      const MatrixView logits = converted.logits(first, count, meter);
      for_each_token(count, [&](size_t row) {
        comparisons[first + row] =
            compare(logits[row], source_logits[row], ids[(first + row + 1) % ids.size()]);
      });
    }
  });
  weights.files().require_unchanged();
  source_weights.files().require_unchanged();
  return sum_up(comparisons, text.tokens().lengths);
}

}  // namespace tbq
