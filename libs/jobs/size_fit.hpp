// Chooses the codecs of the tensors that have candidates, so that the output fits a size.
#pragma once

#include <functional>

#include "calibrate/input_squares.hpp"
#include "plan/budget.hpp"
#include "plan/plan.hpp"

namespace tbq {

class SizeFit {
 public:
  // The plan is laid out, with the first candidates. `lay_out` does that again after a change.
  // Throws if even those do not fit.
  SizeFit(const Model& source, Plan& plan, uint64_t max_size, std::function<void()> lay_out);

  // Reads a sample of each tensor's rows. Runs parallel loops.
  void run(const InputSquares& measured);
  // Instead, takes the choice of an earlier output of the same plan.
  void follow(const Model& earlier);

 private:
  uint64_t size() const { return plan_.totals(source_).output_bytes; }
  uint64_t bytes_with(const Tensor& tensor, const Codec& codec) const;
  std::vector<Option> options_of(PlannedTensor& planned, std::span<const double> errors) const;
  void take(std::span<const std::vector<Option>> options, uint64_t budget);

  const Model& source_;
  Plan& plan_;
  uint64_t max_size_;
  std::function<void()> lay_out_;
  std::vector<PlannedTensor*> open_;
  std::vector<Method> methods_;  // As they were asked for.
};

}  // namespace tbq
