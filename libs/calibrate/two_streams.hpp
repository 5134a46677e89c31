// Takes a text through the layers twice over: through the original ones, and through those that
// are quantized so far. Each matrix is then quantized to bring the second stream back to the first.
#pragma once

#include "calibrate/solve/statistics.hpp"
#include "calibrate/text.hpp"
#include "output/spool.hpp"

namespace tbq {

class TwoStreams {
 public:
  // The references must outlive this.
  TwoStreams(const Decoder& decoder, const WeightReader& weights, ModelText& text, const Plan& plan,
             Spool& spool, FloatType type);
  static Cost cost(const Decoder& decoder, const Plan& plan, size_t tokens, FloatType type);

  // Runs parallel loops.
  void run(Meter& meter);

 private:
  enum class Aim { Inputs, Outputs };

  void measure_inputs(Weights gains, bool is_tied_head);
  void measure_features(const HalfLayer& original, const HalfLayer& quantized);
  void advance_quantized(const HalfLayer& quantized);
  // The linears, if they are held, get the quantized weights.
  void quantize(std::span<Linear> linears, Aim aim);
  void quantize_rows(size_t planned_index, Stretch rows, std::span<Linear> linears, Aim aim);

  const Decoder& decoder_;
  const WeightReader& weights_;
  ModelText& text_;
  const Plan& plan_;
  Spool& spool_;
  FloatType type_;
  std::map<size_t, size_t> planned_;  // The calibrated tensors, by their index in the source.
  Network network_;
  Statistics statistics_;

  Matrix original_memory_, quantized_memory_, input_memory_, aim_memory_;
  MatrixView original_;  // The residuals.
  MatrixView quantized_;
  MatrixView inputs_;  // What the next matrices get in the quantized stream.
  MatrixView aims_;
  std::vector<float> token_weights_;
};

}  // namespace tbq
