#include "reports/verdict_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "results/describe.hpp"
#include "terminal/console.hpp"
#include "terminal/table.hpp"

namespace tbq {
namespace {

std::string error_table(const Verdict& verdict) {
  Table table("<<<>>>", {"tensor", "type", "group size", "rel. error", "SNR (dB)", "max. error"});
  for (const Verdict::Row& row : verdict.rows) {
    const auto [relative, decibels, largest] = error_cells(row.deviation, row.is_measured);
    table.add({row.tensor->name, row.tensor->codec->name(), grouping_text(*row.tensor), relative,
               decibels, largest});
  }
  if (verdict.model.is_quantized()) {
    const auto [relative, decibels, largest] = error_cells(verdict.overall, true);
    table.add({"overall, of quantized tensors", "", "", relative, decibels, largest});
  }
  if (!verdict.worst_row) return table.text(columns_for_tables());
  const Verdict::Row& worst = verdict.rows[*verdict.worst_row];
  return fmt::format("{}\nworst tensor: {}, relative error {:.5f}\n",
                     table.text(columns_for_tables()), in_quotes(worst.tensor->name),
                     relative_error(worst.deviation));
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
    text += "\n  structure and checksums are right";
  } else {
    text += verdict.source != nullptr ? "\n  it has no checksums"
                                      : "\n  it has no checksums, so checked the structure only";
  }
  if (verdict.source == nullptr) return text + '\n';
  text += verdict.model.source_hash.empty()
              ? "; weights match the source"
              : "\n  it was calibrated from this source, which moves weights further than rounding";
  if (std::ranges::any_of(verdict.model.tensors,
                          [](const Tensor& tensor) { return tensor.nm_m > 0; })) {
    text += "\n  masks and pruned zeros are intact";
  }
  return text + '\n';
}

}  // namespace tbq
