#include "results/verdict_json.hpp"

#include "results/describe.hpp"

namespace tbq {
namespace {

OrderedJson error_json(const Deviation& deviation) {
  return {{"relative_error", relative_error(deviation)},
          {"snr_db", signal_to_noise(deviation)},
          {"max_abs_error", deviation.largest_error}};
}

}  // namespace

std::string verdict_json(const Verdict& verdict) {
  const bool compared = verdict.source != nullptr;
  OrderedJson result = {
      {"version", kJsonVersion},
      {"file", verdict.model.path.native()},
      {"source", compared ? OrderedJson(verdict.source->path.native()) : OrderedJson()},
      {"ok", verdict.problems.empty()},
      {"has_checksums", verdict.has_checksums},
      {"problems", verdict.problems},
      {"warnings", verdict.warnings},
      {"overall", compared ? error_json(verdict.overall) : OrderedJson()}};
  OrderedJson& tensors = result["tensors"] = OrderedJson::array();
  for (const Verdict::Row& row : verdict.rows) {
    OrderedJson& entry = tensors.emplace_back(tensor_json(*row.tensor));
    entry["problem"] = row.problem.empty() ? OrderedJson() : OrderedJson(row.problem);
    if (!compared) continue;
    const OrderedJson errors = error_json(row.deviation);
    for (const auto& [key, value] : errors.items()) {
      entry[key] = row.is_measured ? value : OrderedJson();
    }
  }
  return json_document(result);
}

std::string failure_json(const fs::path& file, std::string_view problem) {
  return json_document(
      {{"version", kJsonVersion}, {"file", file.native()}, {"ok", false}, {"problems", {problem}}});
}

}  // namespace tbq
