// The forward pass, in steps that sampling, calibration and evaluation each put together.
// A row of a matrix is a token. Residuals are FP32, and each step runs parallel loops.
#pragma once

#include "calibrate/forward/attention.hpp"
#include "calibrate/forward/linear.hpp"

namespace tbq {

// Attention or the MLP of one layer, ready to run.
struct HalfLayer {
  std::vector<float> gains;
  std::vector<Linear> linears;      // Those that take the normalized residual, then the output's.
  std::vector<float> output_gains;  // Empty if the output has no norm.
  std::optional<Heads> heads;       // For attention.

  const Linear& output() const { return linears.back(); }
};

// Memory for the weights of one of those.
using HeldWeights = std::array<Matrix, 4>;

// Calls body(row) for each.
void for_each_token(size_t tokens, const std::function<void(size_t)>& body);

class Network {
 public:
  // Products take factors of `type`. The references must outlive this.
  Network(const Decoder& decoder, const WeightReader& weights, FloatType type);
  // What it takes to run so many tokens at a time.
  static uint64_t bytes(const Decoder& decoder, size_t tokens, FloatType type);
  static uint64_t held_bytes(const Decoder& decoder, FloatType type);

  size_t halves() const { return 2 * decoder_.layers.size(); }
  // Without `memory`, its weights are streamed.
  HalfLayer half(size_t number, HeldWeights* memory) const;

  void embed(std::span<const uint32_t> ids, MatrixView residual) const;
  // Returns the features, which are what the output's projection took.
  MatrixView run(const HalfLayer& half, Attention& attention, MatrixView residual);
  void predict(MatrixView residual, MatrixView logits);

  // The steps of run(). A matrix that is returned lasts until that step is next taken.
  void normalize(MatrixView residual, Weights gains, MatrixView out) const;
  MatrixView features(const HalfLayer& half, Attention& attention, MatrixView residual,
                      std::optional<MatrixView> out = {});
  MatrixView project_back(const HalfLayer& half, MatrixView features);
  // For one token. `output` is overwritten.
  void join(const HalfLayer& half, std::span<float> output, std::span<float> residual) const;

  Weights final_gains() const { return final_gains_; }

 private:
  std::vector<float> gains_of(std::optional<size_t> tensor, size_t size) const;
  void attend(const HalfLayer& half, Attention& attention, MatrixView inputs, MatrixView out);
  void activate(const HalfLayer& half, MatrixView inputs, MatrixView out) const;

  const Decoder& decoder_;
  const WeightReader& weights_;
  FloatType type_;
  std::vector<float> final_gains_;
  Linear head_;
  Matrix inputs_, projected_, features_, outputs_;
};

}  // namespace tbq
