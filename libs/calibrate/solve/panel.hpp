// Chooses scales and codes for some rows of a matrix. See docs/calibration.md.
//
// Rows do not affect each other, so a panel is one thread's task. It is held turned, a column of
// the matrix to a row of memory, so that each lane of a vector is one row of the matrix.
#pragma once

#include "calibrate/solve/statistics.hpp"
#include "codecs/fitted_rows.hpp"

namespace tbq {

class Panel {
 public:
  static size_t rows_for(size_t columns) { return columns > 2048 ? 64 : 32; }
  static uint64_t bytes(size_t columns);

  Panel(const Statistics& statistics, size_t rows);

  // To be filled with the original weights. solve() leaves the quantized ones there.
  std::span<float> weights() { return weights_; }

  // Moves the weights to where, on the measured inputs, they come closest to the aims. Those are
  // the inputs that the original had, or else the outputs that are wanted, from number `first` on.
  void aim_at_inputs(float limit);
  void aim_at_outputs(size_t first, float limit);

  void solve(const Codec& codec, Dimensions tensor, PerPart<MutableBytes> out);

 private:
  using Lanes = std::vector<float>;

  MatrixView turned(std::vector<float>& numbers) const;
  void correct(MatrixView products, float limit);
  void solve_for(MatrixView sides) const;
  void take_grids();
  Lanes round_in_order(const Lanes& follows);
  void round_run(std::span<const uint32_t> columns, MatrixView coupling, MatrixView pulls,
                 MatrixView errors, const Lanes& follows, Lanes& loss);
  void polish();
  void stretch_group(size_t first, MatrixView coupling, MatrixView pulls, size_t place);

  const Statistics& statistics_;
  size_t rows_;
  size_t columns_;
  size_t lanes_;
  std::vector<float> weights_;  // Not turned.
  std::vector<float> targets_;
  std::vector<float> errors_;
  std::vector<float> codes_;
  std::vector<float> ordered_;  // By Statistics::order.
  std::vector<float> scales_;
  std::vector<float> offsets_;
  std::vector<float> pulls_;
  std::vector<float> moves_;
  std::vector<float> pushes_;
  std::unique_ptr<FittedRows> fitted_;
};

}  // namespace tbq
