// Rounds columns one after another, each making up for the errors of those before it.
// Every array holds `lanes` numbers for each column or group: one for each row of the matrix.
#pragma once

#include "kernels/blocks/levels.hpp"

namespace tbq {

struct FeedbackRun {
  size_t lanes;  // A multiple of 16.
  std::span<const uint32_t> columns;

  // In the order of `columns`. Row k of the coupling says how an error in column k pulls on those
  // before it, and on itself. Errors are targets less values, and they and the pulls are updated.
  const float* coupling;
  size_t stride;
  float* pulls;
  float* errors;

  // In the matrix's own order.
  const float* targets;
  float* codes;
  size_t group;
  const float* scales;
  const float* offsets;
  Levels levels;  // A table must rise.

  // One for each lane.
  const float* follows;  // 1 to follow the pulls, 0 to take the nearest code.
  float* loss;           // Gains the square of what pull is left on each column.
};

// Goes from the last column to the first.
void round_with_feedback(const FeedbackRun& run);

}  // namespace tbq
