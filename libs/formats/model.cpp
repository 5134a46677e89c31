#include "formats/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace tbq {
namespace {

std::map<std::string_view, uint64_t> counts_by_name(const Model& model) {
  std::map<std::string_view, uint64_t> counts;
  for (const Tensor& tensor : model.tensors) counts[tensor.name] = tensor.count;
  return counts;
}

}  // namespace

std::string type_name(const Storage& storage) {
  if (const auto* opaque = std::get_if<Opaque>(&storage)) return opaque->type;
  if (const auto* encoding = std::get_if<Encoding>(&storage)) {
    return fmt::format("int{}", encoding->codebook.bits);
  }
  constexpr std::array kNames = {"fp32", "fp16", "bf16", "fp64"};
  return kNames[static_cast<size_t>(std::get<FloatType>(storage))];
}

std::string RecipeRecord::flags() const {
  std::string text = fmt::format("--dtype {} --scheme {} --group-size {} --method {}", dtype,
                                 scheme, group_size, method);
  for (const std::string& rule : rules) text += fmt::format(" --rule '{}'", rule);
  return text;
}

bool Model::is_quantized() const {
  return !quantized_by.empty() || std::ranges::any_of(tensors, [](const Tensor& tensor) {
    return tensor.encoding() != nullptr;
  });
}

uint64_t Model::size() const {
  uint64_t total = 0;
  for (const SourceFile& file : files) total += file.stamp.size;
  return total;
}

bool same_tensors(const Model& a, const Model& b) {
  return a.format == b.format && counts_by_name(a) == counts_by_name(b);
}

}  // namespace tbq
