// Modules are named by pattern and not by the class "Linear". A class would also catch the heads
// that a loader adds, for which the file has nothing quantized.
#include "formats/checkpoint/quantization_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <map>
#include <set>

namespace tbq {
namespace {

// Module names, merged where they differ only in their layer's number.
class Patterns {
 public:
  void add(const std::string& tensor_name) {
    // The base model's prefix is there or not, depending on the class that saves or loads.
    static const RE2 kParts(
        R"((?s)(?:(?:model|bert|roberta)\.)?(?:(.*?\.)(\d{1,9})\.)?(.*)\.weight)");
    std::string before;
    std::string layer;
    std::string after;
    if (!RE2::FullMatch(tensor_name, kParts, &before, &layer, &after)) return;
    layers_[{before, after}].insert({layer.size(), layer});
  }

  Json list() const {
    Json patterns = Json::array();
    for (const auto& [around, layers] : layers_) {
      std::vector<std::string> numbers;
      for (const auto& [digits, layer] : layers) numbers.push_back(layer);
      const std::string middle =
          around.first.empty() ? "" : fmt::format(R"(({})\.)", fmt::join(numbers, "|"));
      patterns.push_back(fmt::format(R"(re:(.*\.)?{}{}{}$)", RE2::QuoteMeta(around.first), middle,
                                     RE2::QuoteMeta(around.second)));
    }
    return patterns;
  }

 private:
  std::map<std::pair<std::string, std::string>, std::set<std::pair<size_t, std::string>>> layers_;
};

Json describe_weights(const Tensor& tensor) {
  const Encoding& encoding = *tensor.encoding();
  Json weights = {{"num_bits", encoding.codebook.bits},
                  {"type", "int"},
                  {"symmetric", !encoding.codebook.asymmetric},
                  {"strategy", "channel"}};
  // A row as wide as a usual group stays a group, so that the model keeps one scheme.
  const uint64_t size = encoding.group_size;
  if (size < tensor.columns() || size == 32 || size == 64 || size == 128) {
    weights["strategy"] = "group";
    weights["group_size"] = size;
  }
  return weights;
}

}  // namespace

Json quantization_config(const Layout& layout) {
  std::map<Json, Patterns> targets;
  Patterns kept;
  for (const PlacedTensor& placed : layout.tensors) {
    const Tensor& tensor = placed.tensor;
    if (tensor.encoding() != nullptr) {
      targets[describe_weights(tensor)].add(tensor.name);
    } else if (tensor.shape.size() == 2 && tensor.name != "lm_head.weight") {
      kept.add(tensor.name);
    }
  }
  Json groups = Json::object();
  for (const auto& [weights, patterns] : targets) {
    const std::string name = fmt::format("group_{}", groups.size());
    groups[name] = {{"targets", patterns.list()}, {"format", kPackQuantized}, {"weights", weights}};
  }
  // vLLM wants every linear layer accounted for, even a tied head that has no tensor.
  Json ignore = kept.list();
  ignore.insert(ignore.begin(), "lm_head");
  return {{"quant_method", "compressed-tensors"},
          {"format", kPackQuantized},
          {"quantization_status", "compressed"},
          {"ignore", ignore},
          {"config_groups", groups}};
}

}  // namespace tbq
