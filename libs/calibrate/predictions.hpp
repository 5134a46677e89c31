#pragma once

#include "calibrate/text.hpp"

namespace tbq {

// A model's logits for a whole text, in FP32. It runs parallel loops.
class Predictions {
 public:
  // The most that logits() takes at a time.
  static constexpr size_t kTokensAtOnce = 256;

  // Takes the text through the layers. The references must outlive this.
  Predictions(const Decoder& decoder, const WeightReader& weights, ModelText& text, Meter& meter,
              std::string_view phase);
  // For so many that live at once.
  static Cost cost(const Decoder& decoder, size_t tokens, size_t models);

  // They last until the next call.
  MatrixView logits(size_t first, size_t count, Meter& meter);

 private:
  const Decoder& decoder_;
  Network network_;
  Matrix residual_memory_, logit_memory_;
  MatrixView residual_;
};

}  // namespace tbq
