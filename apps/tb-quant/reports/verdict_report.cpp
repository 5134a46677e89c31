#include "reports/verdict_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "reports/describe.hpp"
#include "terminal/table.hpp"

namespace tbq {
namespace {

std::string error_table(const Verdict& verdict) {
  Table table("<<<>>>", {"tensor", "type", "groups", "rel. error", "SNR (dB)", "max. error"});
  for (const Verdict::Row& row : verdict.rows) {
    const auto [relative, decibels, largest] = error_cells(row.deviation, row.is_measured);
    table.add({row.tensor->name, row.tensor->codec->name(), grouping_text(*row.tensor), relative,
               decibels, largest});
  }
  if (verdict.model.is_quantized()) {
    const auto [relative, decibels, largest] = error_cells(verdict.overall, true);
    table.add({"overall, of the quantized tensors", "", "", relative, decibels, largest});
  }
  if (!verdict.worst_row) return table.text();
  const Verdict::Row& worst = verdict.rows[*verdict.worst_row];
  return fmt::format("{}\nworst tensor: {}, relative error {:.5f}\n", table.text(),
                     in_quotes(worst.tensor->name), relative_error(worst.deviation));
}

OrderedJson error_json(const Deviation& deviation) {
  return {{"relative_error", relative_error(deviation)},
          {"snr_db", signal_to_noise(deviation)},
          {"max_abs_error", deviation.largest_error}};
}

}  // namespace

std::array<std::string, 3> error_cells(const Deviation& deviation, bool is_measured) {
  if (!is_measured) return {"differs", "-", "-"};
  return {fmt::format("{:.5f}", relative_error(deviation)),
          deviation.noise == 0 ? "-" : fmt::format("{:.1f}", signal_to_noise(deviation)),
          fmt::format("{:.3g}", deviation.largest_error)};
}

std::string verdict_text(const Verdict& verdict) {
  std::string text = verdict.source != nullptr ? error_table(verdict) : "";
  text += printable(verdict.model.path.native());
  if (!verdict.problems.empty()) {
    return text + ": FAILED, " + counted(verdict.problems.size(), "problem") + '\n';
  }
  text += ": ok, " + counted(verdict.rows.size(), "tensor");
  if (verdict.has_checksums) {
    text += "; structure and checksums are right";
  } else {
    text += verdict.source != nullptr ? "; it has no checksums"
                                      : "; it has no checksums, so checked the structure only";
  }
  if (verdict.source != nullptr) {
    text += "; weights match the source; masks and pruned zeros are intact";
  }
  return text + '\n';
}

std::string verdict_json(const Verdict& verdict) {
  const bool compared = verdict.source != nullptr;
  OrderedJson result = {
      {"version", kJsonVersion},
      {"file", verdict.model.path.native()},
      {"source", compared ? OrderedJson(verdict.source->path.native()) : OrderedJson()},
      {"ok", verdict.problems.empty()},
      {"has_checksums", verdict.has_checksums},
      {"problems", verdict.problems},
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

}  // namespace tbq
