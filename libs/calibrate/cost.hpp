// What running a model takes, known beforehand.
#pragma once

#include "engine/resources.hpp"
#include "model/model.hpp"

namespace tbq {

struct Cost {
  double work = 0;  // In FP32 operations of matrix products, or what takes as long.
  uint64_t memory = 0;
  uint64_t memory_per_thread = 0;

  // One step after the other, the first's memory being freed.
  Cost then(const Cost& next) const;
  uint64_t memory_with(unsigned threads) const;
  // Times a product on this machine.
  double seconds_with(unsigned threads) const;
  // As many as the limits allow. Throws if they do not allow one, naming the least that would.
  unsigned threads_within(const Limits& limits, const Model& source) const;
};

// The work of multiplying each of so many rows by so many weights.
double products(uint64_t rows, uint64_t weights, FloatType type = FloatType::F32);

}  // namespace tbq
