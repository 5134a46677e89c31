#pragma once

#include "model/model.hpp"

namespace tbq {

struct ByteShare {
  const char* key;
  const char* label;
  uint64_t bytes = 0;
};

// They add up to the model's size, which comes last.
std::vector<ByteShare> shares_of(const Model& model);
std::string sparsity_text(const Tensor& tensor);

std::string inspection_json(const Model& model);

}  // namespace tbq
