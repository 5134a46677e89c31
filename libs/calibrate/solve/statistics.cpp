#include "calibrate/solve/statistics.hpp"

#include <atomic>
#include <cmath>
#include <numeric>

#include "engine/parallel.hpp"
#include "kernels/neural.hpp"
#include "kernels/quantize.hpp"

namespace tbq {
namespace {

constexpr size_t kTokensInProduct = 1024;
constexpr size_t kRowsInTask = 64;
constexpr float kLargest = 1e30F;

// Large tiles are faster, but small matrices must still give every thread some.
size_t tile_size(size_t columns) { return columns > 2048 ? 512 : columns > 1024 ? 256 : 192; }

void transpose(MatrixView from, MatrixView to) {
  constexpr size_t kStrip = 16;
  for (size_t first = 0; first < from.rows; first += kStrip) {
    for (size_t column = 0; column < from.columns; ++column) {
      for (size_t row = first; row < std::min(first + kStrip, from.rows); ++row) {
        to[column][row] = from[row][column];
      }
    }
  }
}

}  // namespace

uint64_t Statistics::bytes(size_t columns, size_t aims) {
  return Matrix::bytes(2 * columns + aims, columns) + Matrix::bytes(columns, kStep);
}

void Statistics::measure(MatrixView inputs, std::optional<MatrixView> aims, Damping first_damping) {
  const size_t size = inputs.columns;
  hessian = hessian_memory_.take(size, size);
  factor = factor_memory_.take(size, size);
  inverses = inverse_memory_.take(size, kStep);
  aims_ = aims;
  cross = aims ? std::optional(cross_memory_.take(aims->columns, size)) : std::nullopt;
  multiply_out(inputs);
  damping.assign(size, 0);
  if (!scale_to_unit_diagonal()) forget();
  // Rounding can leave a nearly singular H indefinite. Past its size, no damping can fail.
  damp(first_damping);
  for (float more = first_damping.even; !try_to_factor();) damp({more *= 10, 0});
}

void Statistics::multiply_out(MatrixView inputs) {
  struct Patch {
    bool is_cross;
    size_t row;
    size_t column;
  };
  const size_t step = tile_size(inputs.columns);
  std::vector<Patch> patches;
  for (size_t column = 0; column < inputs.columns; column += step) {
    for (size_t row = column; row < inputs.columns; row += step) {
      patches.push_back({false, row, column});
    }
    for (size_t row = 0; cross && row < cross->rows; row += step) {
      patches.push_back({true, row, column});
    }
  }
  in_parallel(patches.size(), [&](size_t index) {
    const auto [is_cross, row, column] = patches[index];
    const auto strip = [&](MatrixView matrix, size_t first) {
      return matrix.some_columns(first, std::min(step, matrix.columns - first));
    };
    const MatrixView left = strip(is_cross ? *aims_ : inputs, row);
    const MatrixView right = strip(inputs, column);
    const MatrixView out = strip(is_cross ? *cross : hessian, column).some_rows(row, left.columns);
    for (size_t first = 0; first < inputs.rows; first += kTokensInProduct) {
      const size_t count = std::min(kTokensInProduct, inputs.rows - first);
      multiply(left.some_rows(first, count), right.some_rows(first, count), out, Transpose::Left,
               first == 0 ? Result::Set : Result::Add);
    }
    if (is_cross || row == column) return;
    transpose(out, strip(hessian, row).some_rows(column, out.columns));
  });
}

bool Statistics::scale_to_unit_diagonal() {
  double trace = 0;
  for (size_t row = 0; row < hessian.rows; ++row) trace += hessian[row][row];
  const auto scale = static_cast<float>(ratio(hessian.rows, trace));
  std::atomic<bool> is_sound = std::isnormal(scale);
  const auto scale_all = [&](MatrixView matrix) {
    in_parts(matrix.rows, kRowsInTask, [&](size_t first, size_t count) {
      for (size_t row = first; row < first + count; ++row) {
        blend(matrix[row], scale);
        if (!range_of(matrix[row]).within(kLargest)) is_sound = false;
      }
    });
  };
  scale_all(hessian);
  if (cross) scale_all(*cross);
  return is_sound;
}

void Statistics::forget() {
  cross.reset();
  in_parallel(hessian.rows, [&](size_t row) {
    std::ranges::fill(hessian[row], 0.0F);
    hessian[row][row] = 1;
  });
}

void Statistics::damp(Damping more) {
  importance.resize(hessian.rows);
  for (size_t row = 0; row < hessian.rows; ++row) {
    const float added = more.even + more.own * hessian[row][row];
    damping[row] += added;
    importance[row] = hessian[row][row] += added;
  }
  order.resize(hessian.rows);
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t column) { return importance[column]; });
}

bool Statistics::try_to_factor() {
  const size_t size = hessian.rows;
  in_parts(size, kRowsInTask, [&](size_t first, size_t count) {
    for (size_t row = first; row < first + count; ++row) {
      const Weights from = hessian[order[row]];
      const size_t end = std::min(round_up(row + 1, kStep), size);
      for (size_t column = 0; column < end; ++column) factor[row][column] = from[order[column]];
    }
  });
  for (size_t done = 0; done < size; done += kStep) {
    const size_t width = std::min(kStep, size - done);
    const MatrixView below = factor.some_rows(done, size - done);
    const MatrixView strip = below.some_columns(done, width);
    const MatrixView inverse = inverses.some_rows(done, width).some_columns(0, width);
    bool is_definite = true;
    // Whoever has the diagonal square factors it while the others go on.
    in_parts(strip.rows, kStep, [&](size_t first, size_t count) {
      const MatrixView known = below.some_columns(0, done);
      const MatrixView square = strip.some_rows(first, count);
      if (done > 0) {
        multiply(known.some_rows(first, count), known.some_rows(0, width), square, Transpose::Right,
                 Result::Subtract);
      }
      if (first == 0) is_definite = algebra().factor(square, inverse);
    });
    if (!is_definite) return false;
    in_parts(strip.rows - width, kStep, [&](size_t first, size_t count) {
      const MatrixView square = strip.some_rows(width + first, count);
      const MatrixView mirrored =
          factor.some_rows(done, width).some_columns(done + width + first, count);
      multiply(inverse, square, mirrored, Transpose::Right);
      transpose(mirrored, square);
    });
  }
  return true;
}

}  // namespace tbq
