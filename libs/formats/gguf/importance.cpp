#include "formats/gguf/importance.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "formats/cursor.hpp"
#include "formats/gguf/header.hpp"
#include "formats/gguf/presets.hpp"
#include "formats/signature.hpp"

namespace tbq::gguf {
namespace {

constexpr std::string_view kSums = ".in_sum2";
constexpr std::string_view kCounts = ".counts";
// Of the mean. A column that no text reached should still be kept roughly right.
constexpr double kLeastImportance = 1e-6;

[[noreturn]] void fail_file(const fs::path& path, std::string_view problem) {
  fail(path, problem, "give a file that llama-imatrix wrote, or copy it again");
}

std::vector<float> floats_in(std::string_view bytes, const fs::path& path, std::string_view name) {
  std::vector<float> values(bytes.size() / sizeof(float));
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = load<float>(&bytes[index * sizeof(float)]);
    if (values[index] >= 0 && std::isfinite(values[index])) continue;
    fail_file(path, "the entry " + in_quotes(name) + " holds a negative or non-finite number");
  }
  return values;
}

// Only the ratios among one matrix's columns count, so sums serve as well as means.
void normalize(std::span<float> values) {
  const double mean = ratio(std::accumulate(values.begin(), values.end(), 0.0), values.size());
  for (float& value : values) {
    value = mean == 0 ? 1 : static_cast<float>(std::max(value / mean, kLeastImportance));
  }
}

void read_gguf_form(const InputFile& file, Importance& importance) {
  std::vector<Tensor> tensors;
  if (read_header(file, 0, tensors).text("general.type") != "imatrix") {
    fail_file(file.path(), "it is a GGUF file, but not an importance matrix");
  }
  std::map<std::string_view, const Tensor*> by_name;
  for (const Tensor& tensor : tensors) by_name[tensor.name] = &tensor;
  const auto read = [&](const std::string& name) {
    const Tensor* tensor = by_name.contains(name) ? by_name[name] : nullptr;
    if (tensor == nullptr || tensor->codec->name() != "fp32") {
      fail_file(file.path(), "its tensor " + in_quotes(name) + " is missing or not FP32");
    }
    const Extent& extent = tensor->parts[kValues];
    return floats_in(file.read_text(extent.offset, extent.size), file.path(), name);
  };
  for (const Tensor& tensor : tensors) {
    if (!tensor.name.ends_with(kSums)) continue;
    const std::string name = tensor.name.substr(0, tensor.name.size() - kSums.size());
    std::vector<float>& sums = importance.entries[name] = read(tensor.name);
    const std::vector<float> counts = read(name + std::string(kCounts));
    if (counts.empty() || sums.size() % counts.size() != 0) {
      fail_file(file.path(), "the counts of " + in_quotes(name) + " do not fit its sums");
    }
    const size_t columns = sums.size() / counts.size();
    for (size_t expert = 0; expert < counts.size(); ++expert) {
      const std::span<float> own = std::span(sums).subspan(expert * columns, columns);
      if (counts[expert] == 0) std::ranges::fill(own, 0.0F);
      normalize(own);
    }
  }
}

// It does not say where one expert's columns end, so they are normalized together.
void read_older_form(const InputFile& file, Importance& importance) {
  Cursor cursor(file, file.size());
  const auto count = [&](uint64_t bytes_each) {
    const auto claimed = cursor.left() < sizeof(int32_t) ? -1 : cursor.number<int32_t>();
    if (claimed >= 0 && static_cast<uint64_t>(claimed) * bytes_each <= cursor.left()) {
      return static_cast<uint64_t>(claimed);
    }
    fail_file(file.path(),
              "truncated, or not an importance matrix: a count is past the file's size");
  };
  for (uint64_t left = count(3 * sizeof(int32_t)); left > 0; --left) {
    const std::string name(cursor.take(count(1)));
    count(0);  // How many calls the values were summed over.
    std::vector<float>& values = importance.entries[name] =
        floats_in(cursor.take(count(sizeof(float)) * sizeof(float)), file.path(), name);
    normalize(values);
  }
}

// llama-imatrix leaves the head out. The last MLP sees nearly the same residual, which tells its
// inputs unless the norms add a bias.
std::optional<ImportanceLoan> loan_for_head(const Plan& plan) {
  std::map<std::string_view, size_t> places;
  uint64_t last = 0;
  for (const auto& [index, planned] : std::views::enumerate(plan.tensors)) {
    places[planned.tensor.name] = static_cast<size_t>(index);
    if (planned.importance.empty()) continue;
    last = std::max(last, layer_of(planned.tensor.name).value_or(0));
  }
  const auto first_of = [&](std::string_view name, std::string_view other) {
    return places.contains(name) ? places.find(name) : places.find(other);
  };
  const std::string mlp = fmt::format("blk.{}.ffn_", last);
  const auto head = first_of("output.weight", "token_embd.weight");
  const auto heads_norm = places.find("output_norm.weight");
  const auto lender = first_of(mlp + "gate_inp.weight", mlp + "up.weight");
  const auto lenders_norm = places.find(mlp + "norm.weight");
  if (places.contains("output_norm.bias") ||
      std::ranges::contains(std::array{head, heads_norm, lender, lenders_norm}, places.end())) {
    return std::nullopt;
  }
  const PlannedTensor& borrower = plan.tensors[head->second];
  const uint64_t width = borrower.tensor.columns;
  const auto is_norm = [&](size_t index) {
    const Tensor& tensor = plan.tensors[index].tensor;
    return tensor.count == width && tensor.codec->is_float();
  };
  if (!borrower.importance.empty() || plan.tensors[lender->second].importance.size() != width ||
      !is_norm(heads_norm->second) || !is_norm(lenders_norm->second)) {
    return std::nullopt;
  }
  return ImportanceLoan{head->second, heads_norm->second, lender->second, lenders_norm->second};
}

}  // namespace

std::shared_ptr<const Importance> read_importance(const fs::path& path) {
  const InputFile file(path);
  require_not_lfs_pointer(file);
  auto importance = std::make_shared<Importance>(Importance{path, file.stamp()});
  (file.read_head(kMagic.size()) == kMagic ? read_gguf_form : read_older_form)(file, *importance);
  if (importance->entries.empty()) fail_file(path, "it has no entries");
  importance->hash = file.content_hash();
  return importance;
}

void attach_importance(const Importance& importance, const fs::path& source, Plan& plan) {
  const auto fail_other = [&](const std::string& problem) {
    fail(importance.path,
         fmt::format("it is for another model than {}: {}", source.native(), problem),
         "make one for this model with llama-imatrix");
  };
  // A tied model has no head, and the embedding is never multiplied by.
  std::set<std::string_view> met = {"output.weight", "token_embd.weight"};
  size_t without = 0;
  for (PlannedTensor& planned : plan.tensors) {
    const Tensor& tensor = planned.tensor;
    const auto entry = importance.entries.find(tensor.name);
    if (entry == importance.entries.end()) {
      without += tensor.codec->is_quantized() && layer_of(tensor.name) ? 1U : 0U;
      continue;
    }
    met.insert(entry->first);
    const uint64_t matrices = tensor.shape.size() > 2 ? tensor.shape[tensor.shape.size() - 3] : 1;
    if (tensor.shape.size() <= 3 && entry->second.size() == tensor.columns * matrices) {
      planned.importance = entry->second;
    } else if (tensor.name != "token_embd.weight" && tensor.shape.size() <= 3) {
      fail_other(fmt::format("it has {} values for {}, not {}", entry->second.size(),
                             in_quotes(tensor.name), tensor.columns * matrices));
    }
  }
  for (const auto& [name, values] : importance.entries) {
    if (!met.contains(name)) fail_other("that has no tensor " + in_quotes(name));
  }
  plan.loan = loan_for_head(plan);
  if (without == 0) return;
  plan
      .notes[fmt::format("the importance matrix has no entry for {} of the layers, which are "
                         "quantized without",
                         counted(without, "tensor"))] = Severity::Warning;
}

}  // namespace tbq::gguf
