#include "codecs/column_sizes.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace tbq {
namespace {

// A dead column is small too, and must not outweigh the rest of its group.
constexpr double kMostImportance = 4;

}  // namespace

ColumnSizes::Finding::Finding(const PlainChunk& chunk, float peak)
    : unit(std::max(peak, std::numeric_limits<float>::min())), squares(chunk.tensor.columns) {
  const float inverse = 1 / unit;
  for (size_t first = 0; first < chunk.weights.size(); first += squares.size()) {
    const Weights row = chunk.weights.subspan(first, squares.size());
    for (size_t column = 0; column < row.size(); ++column) {
      const float size = row[column] * inverse;
      squares[column] += size * size;
    }
  }
}

void ColumnSizes::add(const Finding& finding) {
  squares_.resize(finding.squares.size());
  const double scale = double{finding.unit} * finding.unit;
  for (size_t column = 0; column < squares_.size(); ++column) {
    squares_[column] += finding.squares[column] * scale;
  }
}

std::vector<float> ColumnSizes::importance() const {
  const double mean =
      ratio(std::accumulate(squares_.begin(), squares_.end(), 0.0), squares_.size());
  std::vector<float> factors(squares_.size());
  std::ranges::transform(squares_, factors.begin(), [=](double square) {
    return static_cast<float>(
        1 / std::clamp(ratio(square, mean), 1 / kMostImportance, kMostImportance));
  });
  return factors;
}

}  // namespace tbq
