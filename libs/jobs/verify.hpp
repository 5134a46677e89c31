#pragma once

#include "engine/pipeline.hpp"
#include "jobs/events.hpp"

namespace tbq {

struct TensorCheck {
  bool bad_checksum = false;
  // The rest needs a source model.
  Deviation deviation;
  bool values_differ = false;  // Of a tensor that is not quantized.
  bool masks_differ = false;

  // In words; empty if all is well.
  std::string problem() const;
};

struct Verification {
  std::vector<TensorCheck> tensors;  // One for each of the model's.
  bool has_other_source = false;     // By the hash that a calibrated model records.
  StageTimes times;
};

// Checks the checksums and, given a source, compares every weight with it. Throws if a file
// cannot be read, or if the source has other tensors.
Verification verify(const Model& model, const Model* source, const Limits& limits,
                    Observer& observer);

// Whether it passes that, with the source.
bool is_made_from(const Model& model, const Model& source, const Limits& limits);

}  // namespace tbq
