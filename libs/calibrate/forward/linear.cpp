#include "calibrate/forward/linear.hpp"

#include "engine/parallel.hpp"

namespace tbq {
namespace {

constexpr size_t kTokensInTile = 512;
constexpr size_t kOutputsInTile = 192;
// Weights that are read for one product should still be in the second-level cache for it.
constexpr size_t kOutputsInStreamedTile = 64;
constexpr size_t kRowsReadAtOnce = 128;

}  // namespace

Linear::Linear(const WeightReader& weights, const Decoder::Projection& projection)
    : reader(&weights), where(projection) {
  if (!where.bias) return;
  bias.resize(where.rows);
  weights.read(*where.bias, 0, bias);
}

void Linear::hold_in(Matrix& memory, FloatType type) {
  held = memory.take(where.rows, where.columns, type);
  in_parts(where.rows, kRowsReadAtOnce, [&](size_t first, size_t count) {
    reader->read_rows(where.tensor, where.first_row + first, held.some_rows(first, count));
  });
}

void Linear::apply(MatrixView inputs, size_t first, MatrixView out) const {
  if (held.data != nullptr) {
    return multiply(inputs, held.some_rows(first, out.columns), out, Transpose::Right);
  }
  thread_local Matrix memory;
  MatrixView weights = memory.take(out.columns, where.columns, inputs.type);
  weights.stride = weights.columns;  // As in the file.
  reader->read_rows(where.tensor, where.first_row + first, weights);
  multiply(inputs, weights, out, Transpose::Right);
}

void for_each_tile(const Linear& linear, size_t tokens, const std::function<void(Tile)>& body) {
  const size_t rows = linear.where.rows;
  const size_t step = linear.held.data != nullptr ? kOutputsInTile : kOutputsInStreamedTile;
  const size_t across = ceil_div(rows, step);
  in_parallel(ceil_div(tokens, kTokensInTile) * across, [&](size_t index) {
    const size_t token = index / across * kTokensInTile;
    const size_t output = index % across * step;
    body({token, std::min(kTokensInTile, tokens - token), output, std::min(step, rows - output)});
  });
}

void project(const Linear& linear, MatrixView inputs, MatrixView out) {
  for_each_tile(linear, inputs.rows, [&](Tile tile) {
    linear.apply(tile.tokens_of(inputs), tile.first_output, tile.of(out));
  });
}

}  // namespace tbq
