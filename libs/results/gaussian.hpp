#pragma once

#include <map>

#include "model/tensor.hpp"

namespace tbq {

// The relative error that a tensor's type and method leave in Gaussian weights.
class GaussianErrors {
 public:
  // For a quantized tensor, whose weights have this mean square.
  double of(const Tensor& tensor, double mean_square);

 private:
  std::map<std::tuple<std::string, bool, uint64_t, Method>, double> known_;
};

}  // namespace tbq
