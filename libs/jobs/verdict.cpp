#include "jobs/verdict.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace tbq {

Verdict::Verdict(const Model& checked, const Model* original, const Verification& verification,
                 std::optional<double> max_error)
    : model(checked), source(original), problems(checked.faults) {
  for (const std::string& name : model.altered_files()) {
    warnings.push_back(in_quotes(name) + " is missing or has been edited");
  }
  if (verification.has_other_source) {
    problems.emplace_back("it was calibrated from other weights than the source's");
  }
  for (const size_t index : model.listing_order()) {
    const Tensor& tensor = model.tensors[index];
    const TensorCheck& check = verification.tensors[index];
    const double error = relative_error(check.deviation);
    std::string problem = check.problem();
    if (problem.empty() && max_error && !(error <= *max_error)) {
      problem =
          fmt::format("its relative error of {:.5g} is above --max-error {}", error, *max_error);
    }
    if (!problem.empty()) problems.push_back("tensor " + in_quotes(tensor.name) + ": " + problem);
    if (error > (worst_row ? relative_error(rows[*worst_row].deviation) : 0)) {
      worst_row = rows.size();
    }
    rows.push_back({&tensor, check.deviation, std::move(problem), !check.values_differ});
    overall += check.deviation;
    has_checksums |= tensor.checksum.has_value();
  }
}

double relative_error(const Deviation& deviation) {
  return deviation.noise == 0 ? 0 : std::sqrt(deviation.noise / deviation.signal);
}

double signal_to_noise(const Deviation& deviation) {
  return -20 * std::log10(relative_error(deviation));
}

}  // namespace tbq
