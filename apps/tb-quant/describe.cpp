#include "describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <numeric>

namespace tbq {

std::string shape_text(const Tensor& tensor) {
  return tensor.shape.empty() ? "scalar" : fmt::format("{}", fmt::join(tensor.shape, "x"));
}

std::string grouping_text(const Tensor& tensor) {
  const Encoding* encoding = tensor.encoding();
  if (encoding == nullptr) return "-";
  std::string text = encoding->group_size == 0 ? "tensor" : std::to_string(encoding->group_size);
  if (encoding->group_size == tensor.columns()) text += " (row)";
  return encoding->codebook.asymmetric ? text + ", asymmetric" : text;
}

OrderedJson tensor_json(const Tensor& tensor) {
  OrderedJson object = {{"name", tensor.name},
                        {"shape", tensor.shape},
                        {"weights", tensor.count},
                        {"dtype", type_name(tensor.storage)},
                        {"scheme", nullptr},
                        {"group_size", nullptr},
                        {"bytes", reported_bytes(tensor)}};
  if (const Encoding* encoding = tensor.encoding()) {
    object["scheme"] = encoding->codebook.asymmetric ? "asymmetric" : "symmetric";
    object["group_size"] = encoding->group_size;
  }
  return object;
}

std::vector<size_t> model_order(const Model& model) {
  std::vector<size_t> order(model.tensors.size());
  std::iota(order.begin(), order.end(), 0);
  if (model.format == Format::Tbm) return order;
  std::ranges::stable_sort(order, [&](size_t a, size_t b) {
    return ::strverscmp(model.tensors[a].name.c_str(), model.tensors[b].name.c_str()) < 0;
  });
  return order;
}

}  // namespace tbq
