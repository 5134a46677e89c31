// A verification, judged and summed up.
#pragma once

#include "jobs/verify.hpp"

namespace tbq {

struct Verdict {
  struct Row {
    const Tensor* tensor;
    Deviation deviation;
    std::string problem;
    bool is_measured;  // An unquantized tensor that differs has no error to speak of.
  };

  Verdict(const Model& checked, const Model* original, const Verification& verification,
          std::optional<double> max_error);

  const Model& model;
  const Model* source;
  std::vector<Row> rows;  // In listing order.
  std::vector<std::string> problems;
  std::vector<std::string> warnings;  // Of files beside the weights.
  Deviation overall;                  // Over the tensors that were encoded anew.
  std::optional<size_t> worst_row;    // By relative error.
  bool has_checksums = false;
};

// The error's L2 norm over the weights'.
double relative_error(const Deviation& deviation);
// In decibels; infinite without any error.
double signal_to_noise(const Deviation& deviation);

}  // namespace tbq
