// The calibrated method. See docs/calibration.md.
#pragma once

#include "calibrate/input_squares.hpp"
#include "output/spool.hpp"

namespace tbq {

class Calibration {
 public:
  // Throws for a source that it cannot serve. The arguments must outlive it.
  Calibration(const Model& source, const TextChoice& choice);

  // For a plan that has another method.
  static bool would_help(const Model& source, const Plan& plan);

  // Gives the tensors that no product uses the mse method instead. Throws if none is left.
  void narrow_down(Plan& plan) const;
  Cost cost(const Plan& plan) const;
  // These run parallel loops.
  InputSquares measure_inputs(Meter& meter);
  void run(const Plan& plan, Spool& spool, Meter& meter);

 private:
  void require_dense() const;

  const Model& source_;
  Decoder decoder_;
  WeightReader weights_;
  ModelText text_;
};

}  // namespace tbq
