#include "jobs/borrowed_importance.hpp"

#include <cmath>

#include "engine/view_reader.hpp"

namespace tbq {
namespace {

// Of the mean. A gain near zero hides what its input was.
constexpr double kLeastSquaredGain = 1e-4;
// Of the mean. A tied head is also the embedding, where all columns count alike.
constexpr double kEvenShare = 0.05;

std::vector<double> squares_of(const Sources& sources, const PlannedTensor& norm) {
  const Piece no_piece;
  Workspace workspace;
  PieceReader reader(sources, no_piece, workspace, {});
  std::vector<double> squares;
  for (const double gain :
       read_weights(reader, sources.model(), norm.view, {0, norm.tensor.count}, workspace)) {
    squares.push_back(gain * gain);
  }
  return squares;
}

double mean_of(std::span<const double> values) {
  return ratio(std::ranges::fold_left(values, 0.0, std::plus()), values.size());
}

}  // namespace

std::vector<float> borrowed_importance(const Model& source, const Plan& plan,
                                       const ImportanceLoan& loan) {
  const Sources sources(source);
  const std::vector<double> lenders = squares_of(sources, plan.tensors[loan.lenders_norm]);
  const double least = kLeastSquaredGain * mean_of(lenders);
  std::vector<double> squares = squares_of(sources, plan.tensors[loan.borrowers_norm]);
  for (size_t column = 0; column < squares.size(); ++column) {
    squares[column] *=
        plan.tensors[loan.lender].importance[column] / std::max(lenders[column], least);
    // The last MLP adds most to columns that are large already. Unlike pow, roots round alike
    // everywhere.
    squares[column] *= std::sqrt(std::sqrt(squares[column]));
  }
  const double mean = mean_of(squares);
  if (!std::isnormal(mean)) return {};
  std::vector<float> importance(squares.size());
  std::ranges::transform(squares, importance.begin(), [=](double square) {
    return static_cast<float>(square / mean + kEvenShare);
  });
  return importance;
}

}  // namespace tbq
