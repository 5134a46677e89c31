#include "calibrate/predictions.hpp"

namespace tbq {

Predictions::Predictions(const Decoder& decoder, const WeightReader& weights, ModelText& text,
                         Meter& meter, std::string_view phase)
    : decoder_(decoder),
      network_(decoder, weights, FloatType::F32),
      residual_(residual_memory_.take(text.size(), decoder.width)) {
  network_.embed(text.tokens().ids, residual_);
  HeldWeights memory;
  for (size_t number = 0; number < network_.halves(); ++number) {
    meter.begin({phase, number / 2 + 1, decoder.layers.size()});
    const HalfLayer half = network_.half(number, &memory);
    text.for_each_batch([&](Attention& attention, size_t first, size_t count) {
      network_.run(half, attention, residual_.some_rows(first, count));
    });
    meter.add(products(text.size(), decoder.weights_in_layer()) / 2);
  }
}

Cost Predictions::cost(const Decoder& decoder, size_t tokens, size_t models) {
  const uint64_t weights =
      decoder.layers.size() * decoder.weights_in_layer() + decoder.vocabulary * decoder.width;
  const uint64_t memory = Matrix::bytes(tokens, decoder.width) +
                          Matrix::bytes(kTokensAtOnce, decoder.vocabulary) +
                          Network::bytes(decoder, std::min(tokens, kBatchTokens), FloatType::F32);
  return {products(models * tokens, weights),
          models * memory + Network::held_bytes(decoder, FloatType::F32),
          Matrix::bytes(kTokensAtOnce, decoder.widest_input())};
}

MatrixView Predictions::logits(size_t first, size_t count, Meter& meter) {
  const MatrixView logits = logit_memory_.take(count, decoder_.vocabulary);
  network_.predict(residual_.some_rows(first, count), logits);
  meter.add(products(count, decoder_.vocabulary * decoder_.width));
  return logits;
}

}  // namespace tbq
