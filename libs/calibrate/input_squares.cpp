#include "calibrate/input_squares.hpp"

#include <numeric>

#include "engine/parallel.hpp"

namespace tbq {
namespace {

constexpr size_t kColumnsInTask = 128;
constexpr float kLeastSquare = 1e-4F;

// Each token counts the same, however large its inputs are.
std::vector<float> squares_of(MatrixView inputs) {
  std::vector<float> shares(inputs.rows);
  for_each_token(inputs.rows, [&](size_t token) {
    std::vector<float> row(inputs.columns);
    get_row(inputs, token, row);
    shares[token] = 1 / dot(row, row);
  });
  std::vector<float> squares(inputs.columns);
  const auto scale = static_cast<float>(ratio(inputs.columns, inputs.rows));
  in_parts(inputs.columns, kColumnsInTask, [&](size_t first, size_t count) {
    std::vector<float> row(count);
    std::fill_n(&squares[first], count, kLeastSquare);
    for (size_t token = 0; token < inputs.rows; ++token) {
      if (!std::isnormal(shares[token])) continue;
      get_row(inputs.some_columns(first, count), token, row);
      for (size_t at = 0; at < count; ++at) {
        squares[first + at] += row[at] * row[at] * shares[token] * scale;
      }
    }
  });
  return squares;
}

}  // namespace

InputSquares measure_input_squares(const Decoder& decoder, const WeightReader& weights,
                                   ModelText& text, Meter& meter) {
  InputSquares squares;
  text.for_each_batch([&](Attention& attention, size_t first, size_t count) {
    if (first > 0) return;
    Network network(decoder, weights, fastest_type());
    Matrix residual_memory, input_memory;
    HeldWeights held;
    const MatrixView residual = residual_memory.take(count, decoder.width);
    const MatrixView inputs = input_memory.take(count, decoder.width, fastest_type());
    network.embed(std::span(text.tokens().ids).first(count), residual);
    for (size_t number = 0; number < network.halves(); ++number) {
      meter.begin({"measuring", number / 2 + 1, decoder.layers.size()});
      const HalfLayer half = network.half(number, &held);
      network.normalize(residual, half.gains, inputs);
      const std::vector<float> of_inputs = squares_of(inputs);
      for (const Linear& linear : half.linears) squares[linear.where.tensor] = of_inputs;
      squares[half.output().where.tensor] = squares_of(network.run(half, attention, residual));
      meter.add(work_of_input_squares(decoder, count) / static_cast<double>(network.halves()));
    }
    network.normalize(residual, network.final_gains(), inputs);
    squares[decoder.head.tensor] = squares_of(inputs);
  });
  return squares;
}

double work_of_input_squares(const Decoder& decoder, size_t tokens) {
  return products(std::min(tokens, kBatchTokens),
                  decoder.layers.size() * decoder.weights_in_layer(), fastest_type());
}

}  // namespace tbq
