// Tensors and models in words, for tables and JSON.
#pragma once

#include "results/json_output.hpp"

namespace tbq {

// The size that reports give a tensor: its weights, scales, zero-points and masks.
inline uint64_t reported_bytes(const Tensor& tensor) {
  return tensor.weight_bytes() + tensor.masks.size;
}

std::string shape_text(const Tensor& tensor);
// "128", "row, asymmetric", ...; "-" if it is not quantized.
std::string grouping_text(const Tensor& tensor);
OrderedJson tensor_json(const Tensor& tensor);

}  // namespace tbq
