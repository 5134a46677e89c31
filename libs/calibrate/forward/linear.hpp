#pragma once

#include "calibrate/forward/decoder.hpp"
#include "calibrate/forward/weights.hpp"
#include "calibrate/matrix.hpp"

namespace tbq {

// A projection's weights: in memory, or else read again for each product.
struct Linear {
  Linear(const WeightReader& weights, const Decoder::Projection& projection);

  const WeightReader* reader;
  Decoder::Projection where;
  std::vector<float> bias;  // Empty if there is none.
  MatrixView held;

  // Reads the weights into `memory`. Runs a parallel loop.
  void hold_in(Matrix& memory, FloatType type);
  // Some of the outputs, from `first` on, without the bias.
  void apply(MatrixView inputs, size_t first, MatrixView out) const;
  Weights bias_from(size_t first, size_t count) const {
    return bias.empty() ? Weights() : Weights(bias).subspan(first, count);
  }
};

// One task's share of a product.
struct Tile {
  size_t first_token;
  size_t tokens;
  size_t first_output;
  size_t outputs;

  MatrixView tokens_of(MatrixView matrix) const { return matrix.some_rows(first_token, tokens); }
  MatrixView of(MatrixView matrix) const {
    return tokens_of(matrix).some_columns(first_output, outputs);
  }
};

// Runs a parallel loop.
void for_each_tile(const Linear& linear, size_t tokens, const std::function<void(Tile)>& body);
// All of the outputs, without the bias. Runs a parallel loop.
void project(const Linear& linear, MatrixView inputs, MatrixView out);

}  // namespace tbq
