#include "calibrate/solve/panel.hpp"

#include <numeric>

#include "kernels/feedback.hpp"
#include "kernels/neural.hpp"

namespace tbq {
namespace {

constexpr size_t kStep = Statistics::kStep;
constexpr size_t kLanesInVector = 16;
constexpr size_t kColumnsInPolish = 64;
constexpr int kPolishes = 2;
// The whole correction would fit the calibration text better, and other texts worse.
constexpr float kShareOfCorrection = 0.7F;
constexpr float kMostStretch = 1.5F;

// Calls visit(row, column) in an order that suits both layouts.
template <class Visit>
void for_each_weight(size_t rows, size_t columns, const Visit& visit) {
  constexpr size_t kStrip = 16;
  for (size_t first = 0; first < columns; first += kStrip) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = first; column < std::min(first + kStrip, columns); ++column) {
        visit(row, column);
      }
    }
  }
}

// Calls visit(first, count) for steps that begin at multiples of `step`, the last one first.
template <class Visit>
void backwards(size_t count, size_t step, const Visit& visit) {
  for (size_t part = ceil_div(count, step); part-- > 0;) {
    visit(part * step, std::min(step, count - part * step));
  }
}

MatrixView square_of(MatrixView matrix, size_t first, size_t count) {
  return matrix.some_rows(first, count).some_columns(first, count);
}

// The sum down each column of the two matrices' products.
std::vector<float> dots(MatrixView left, MatrixView right) {
  std::vector<float> sums(left.columns);
  for (size_t row = 0; row < left.rows; ++row) {
    for (size_t lane = 0; lane < sums.size(); ++lane) {
      sums[lane] += left[row][lane] * right[row][lane];
    }
  }
  return sums;
}

}  // namespace

uint64_t Panel::bytes(size_t columns) { return 10 * sizeof(float) * rows_for(columns) * columns; }

Panel::Panel(const Statistics& statistics, size_t rows)
    : statistics_(statistics),
      rows_(rows),
      columns_(statistics.hessian.columns),
      lanes_(round_up(rows, kLanesInVector)),
      weights_(rows * columns_),
      targets_(lanes_ * columns_),
      errors_(targets_.size()),
      codes_(targets_.size()),
      ordered_(targets_.size()) {}

MatrixView Panel::turned(std::vector<float>& numbers) const {
  return MatrixView::of(numbers.data(), numbers.size() / lanes_, lanes_);
}

void Panel::aim_at_inputs(float limit) {
  if (!statistics_.cross) return;
  const MatrixView products = MatrixView::of(errors_.data(), rows_, columns_);
  multiply(MatrixView::of(weights_.data(), rows_, columns_), *statistics_.cross, products);
  correct(products, limit);
}

void Panel::aim_at_outputs(size_t first, float limit) {
  if (statistics_.cross) correct(statistics_.cross->some_rows(first, rows_), limit);
}

// Least squares, with the damping as a pull towards the original weights.
void Panel::correct(MatrixView products, float limit) {
  const MatrixView weights = MatrixView::of(weights_.data(), rows_, columns_);
  const MatrixView sides = turned(ordered_);
  const std::vector<uint32_t>& order = statistics_.order;
  for_each_weight(rows_, columns_, [&](size_t row, size_t place) {
    sides[place][row] = products[row][order[place]] +
                        statistics_.damping[order[place]] * weights[row][order[place]];
  });
  solve_for(sides);
  const MatrixView solved = MatrixView::of(errors_.data(), rows_, columns_);
  for_each_weight(rows_, columns_,
                  [&](size_t row, size_t place) { solved[row][order[place]] = sides[place][row]; });
  for (size_t row = 0; row < rows_; ++row) {
    blend(solved[row], kShareOfCorrection, weights[row], 1 - kShareOfCorrection);
    if (range_of(solved[row]).within(limit)) std::ranges::copy(solved[row], weights[row].begin());
  }
}

// Multiplies by H's inverse: down through L, then up through L'.
void Panel::solve_for(MatrixView sides) const {
  std::vector<float> spare(kStep * lanes_);
  const auto eliminate = [&](size_t first, size_t count, size_t known, size_t known_count,
                             Transpose transpose) {
    const MatrixView own = sides.some_rows(first, count);
    if (known_count > 0) {
      multiply(statistics_.factor.some_rows(first, count).some_columns(known, known_count),
               sides.some_rows(known, known_count), own, Transpose::Neither, Result::Subtract);
    }
    std::copy_n(own[0].data(), count * lanes_, spare.data());
    multiply(statistics_.inverses.some_rows(first, count).some_columns(0, count),
             turned(spare).some_rows(0, count), own, transpose);
  };
  for (size_t first = 0; first < columns_; first += kStep) {
    eliminate(first, std::min(kStep, columns_ - first), 0, first, Transpose::Neither);
  }
  backwards(columns_, kStep, [&](size_t first, size_t count) {
    eliminate(first, count, first + count, columns_ - first - count, Transpose::Left);
  });
}

void Panel::solve(const Codec& codec, Dimensions tensor, PerPart<MutableBytes> out) {
  fitted_ = codec.fit_rows({tensor, 0, weights_, statistics_.importance});
  take_grids();

  // A row on which feedback does worse than the nearest codes takes those.
  const Lanes plain_loss = round_in_order(Lanes(lanes_, 0));
  Lanes follows(lanes_, 1);
  const Lanes loss = round_in_order(follows);
  for (size_t row = 0; row < rows_; ++row) follows[row] = loss[row] <= plain_loss[row] ? 1 : 0;
  if (std::ranges::min(follows) == 0) round_in_order(follows);
  for (size_t place = 0; place < columns_; ++place) {
    std::copy_n(&ordered_[place * lanes_], lanes_, &errors_[statistics_.order[place] * lanes_]);
  }
  for (int round = 0; round < kPolishes; ++round) polish();

  std::vector<uint8_t> codes(weights_.size());
  for_each_weight(rows_, columns_, [&](size_t row, size_t column) {
    const size_t at = column * lanes_ + row;
    codes[row * columns_ + column] = static_cast<uint8_t>(codes_[at]);
    weights_[row * columns_ + column] = targets_[at] - errors_[at];
  });
  fitted_->store(codes, out);
}

void Panel::take_grids() {
  for_each_weight(rows_, columns_, [&](size_t row, size_t column) {
    targets_[column * lanes_ + row] = weights_[row * columns_ + column];
  });
  const size_t groups = columns_ / fitted_->group_size;
  scales_.resize(groups * lanes_);
  offsets_.resize(groups * lanes_);
  for_each_weight(rows_, groups, [&](size_t row, size_t group) {
    scales_[group * lanes_ + row] = fitted_->groups[row * groups + group].scale;
    offsets_[group * lanes_ + row] = fitted_->groups[row * groups + group].offset;
  });
}

void Panel::round_run(std::span<const uint32_t> columns, MatrixView coupling, MatrixView pulls,
                      MatrixView errors, const Lanes& follows, Lanes& loss) {
  round_with_feedback({lanes_, columns, coupling[0].data(), coupling.stride, pulls[0].data(),
                       errors[0].data(), targets_.data(), codes_.data(), fitted_->group_size,
                       scales_.data(), offsets_.data(), fitted_->levels, follows.data(),
                       loss.data()});
}

// The most important column goes first. Returns each row's e H e'.
Panel::Lanes Panel::round_in_order(const Lanes& follows) {
  std::ranges::fill(ordered_, 0.0F);
  const MatrixView errors = turned(ordered_);
  Lanes loss(lanes_);
  backwards(columns_, kStep, [&](size_t first, size_t count) {
    pulls_.assign(count * lanes_, 0);
    if (const size_t done = first + count; done < columns_) {
      multiply(statistics_.factor.some_rows(first, count).some_columns(done, columns_ - done),
               errors.some_rows(done, columns_ - done), turned(pulls_));
    }
    round_run(std::span(statistics_.order).subspan(first, count),
              square_of(statistics_.factor, first, count), turned(pulls_),
              errors.some_rows(first, count), follows, loss);
  });
  return loss;
}

// Moves each scale, and then each code, to its best value given all others. No step adds loss.
void Panel::polish() {
  const size_t group = fitted_->group_size;
  const Lanes follows(lanes_, 1);
  Lanes unused(lanes_);
  std::vector<uint32_t> columns(kColumnsInPolish);
  backwards(columns_, round_up(kColumnsInPolish, group), [&](size_t first, size_t count) {
    pulls_.resize(count * lanes_);
    const MatrixView pulls = turned(pulls_);
    const MatrixView coupling = square_of(statistics_.hessian, first, count);
    multiply(statistics_.hessian.some_rows(first, count), turned(errors_), pulls);
    for (size_t place = 0; place < count; place += group) {
      stretch_group(first + place, coupling.some_columns(place, group), pulls, place);
    }
    backwards(count, kColumnsInPolish, [&](size_t place, size_t size) {
      const MatrixView errors = turned(errors_).some_rows(first + place, size);
      moves_.assign(errors[0].data(), errors[0].data() + size * lanes_);
      std::ranges::iota(columns, first + place);
      round_run({columns.data(), size}, square_of(coupling, place, size),
                pulls.some_rows(place, size), errors, follows, unused);
      if (place == 0) return;
      blend(moves_, -1, {errors[0].data(), moves_.size()});
      multiply(coupling.some_rows(0, place).some_columns(place, size), turned(moves_),
               pulls.some_rows(0, place), Transpose::Neither, Result::Add);
    });
  });
}

// `pulls` has the group's own from `place` on, and `coupling` says how the group acts on them all.
void Panel::stretch_group(size_t first, MatrixView coupling, MatrixView pulls, size_t place) {
  const size_t size = coupling.columns;
  const size_t group = first / size;
  const std::span<float> errors(&errors_[first * lanes_], size * lanes_);
  const MatrixView own_pulls = pulls.some_rows(place, size);
  moves_.assign(&targets_[first * lanes_], &targets_[first * lanes_] + errors.size());
  blend(moves_, 1, errors, -1);
  pushes_.resize(pulls.rows * lanes_);
  const MatrixView moves = turned(moves_);
  const MatrixView pushes = turned(pushes_);
  const MatrixView own_pushes = pushes.some_rows(place, size);
  multiply(coupling.some_rows(place, size), moves, own_pushes);
  const Lanes slopes = dots(moves, own_pulls);
  const Lanes curvatures = dots(moves, own_pushes);

  // Each value would move by value * growth + shift.
  const size_t groups = columns_ / size;
  std::vector<FittedRows::Spacing> proposed(rows_);
  Lanes growth(lanes_), shift(lanes_);
  for (size_t row = 0; row < rows_; ++row) {
    const FittedRows::Spacing old = proposed[row] = fitted_->groups[row * groups + group];
    const float factor = 1 + slopes[row] / curvatures[row];
    const bool is_modest = factor > 1 / kMostStretch && factor < kMostStretch;
    if (old.scale == 0 || !is_modest) continue;
    proposed[row] = fitted_->stretched(row * groups + group, factor);
    growth[row] = (proposed[row].scale - old.scale) / old.scale;
    shift[row] = old.offset * growth[row] + (old.offset - proposed[row].offset);
  }
  for (size_t row = 0; row < size; ++row) {
    for (size_t lane = 0; lane < lanes_; ++lane) {
      moves[row][lane] = moves[row][lane] * growth[lane] + shift[lane];
    }
  }
  multiply(coupling, moves, pushes);
  const Lanes gains = dots(moves, own_pulls);
  const Lanes costs = dots(moves, own_pushes);

  Lanes taken(lanes_);
  for (size_t row = 0; row < rows_; ++row) {
    if (!(2 * gains[row] > costs[row])) continue;
    taken[row] = 1;
    fitted_->groups[row * groups + group] = proposed[row];
    scales_[group * lanes_ + row] = proposed[row].scale;
    offsets_[group * lanes_ + row] = proposed[row].offset;
  }
  const auto take_away = [&](MatrixView amounts, float* from) {
    for (size_t row = 0; row < amounts.rows; ++row, from += lanes_) {
      for (size_t lane = 0; lane < lanes_; ++lane) from[lane] -= taken[lane] * amounts[row][lane];
    }
  };
  take_away(moves, errors.data());
  take_away(pushes, pulls[0].data());
}

}  // namespace tbq
