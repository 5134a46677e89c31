#include "plan/plan.hpp"

namespace tbq {

Totals& Totals::operator+=(const Totals& other) {
  converted_tensors += other.converted_tensors;
  kept_tensors += other.kept_tensors;
  input_bytes += other.input_bytes;
  output_bytes += other.output_bytes;
  weights += other.weights;
  weight_bytes += other.weight_bytes;
  kept_bytes += other.kept_bytes;
  return *this;
}

Totals Plan::totals(const Model& source) const {
  Totals totals = {.input_bytes = source.size()};
  for (const PlannedFile& file : files) {
    totals.output_bytes = add_sizes(totals.output_bytes, file.size);
  }
  for (const PlannedTensor& planned : tensors) {
    const bool kept = planned.action == Action::Keep;
    ++(kept ? totals.kept_tensors : totals.converted_tensors);
    totals.weights += planned.tensor.count;
    totals.weight_bytes += planned.tensor.weight_bytes();
    if (kept) totals.kept_bytes += planned.tensor.weight_bytes();
  }
  return totals;
}

std::vector<PlannedTensor> mirror_tensors(const Model& source) {
  std::vector<PlannedTensor> mirrored;
  mirrored.reserve(source.tensors.size());
  for (const Tensor& tensor : source.tensors) {
    Tensor& copy =
        mirrored.emplace_back(PlannedTensor{tensor, View::of(mirrored.size(), tensor)}).tensor;
    copy.checksum.reset();
    copy.method.reset();
  }
  return mirrored;
}

}  // namespace tbq
