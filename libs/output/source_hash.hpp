// What an output records of its source where its codes cannot show it.
#pragma once

#include "model/model.hpp"

namespace tbq {

// Of the names, types and bytes of all tensors, however they are sharded. Runs parallel loops.
std::string hash_of_weights(const Model& model);

}  // namespace tbq
