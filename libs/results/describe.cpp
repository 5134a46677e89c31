#include "results/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tbq {

std::string shape_text(const Tensor& tensor) {
  return tensor.shape.empty() ? "scalar" : fmt::format("{}", fmt::join(tensor.shape, "x"));
}

std::string grouping_text(const Tensor& tensor) {
  if (!tensor.codec->is_quantized()) return "-";
  const Encoding& encoding = tensor.encoding();
  std::string text = encoding.group_size == 0 ? "tensor" : std::to_string(encoding.group_size);
  if (encoding.group_size == tensor.columns) text += " (row)";
  return encoding.asymmetric ? text + ", asymmetric" : text;
}

OrderedJson tensor_json(const Tensor& tensor) {
  OrderedJson object = {{"name", tensor.name},
                        {"shape", tensor.shape},
                        {"weights", tensor.count},
                        {"dtype", tensor.codec->name()},
                        {"scheme", nullptr},
                        {"group_size", nullptr},
                        {"bytes", reported_bytes(tensor)}};
  if (tensor.codec->is_quantized()) {
    object["scheme"] = tensor.encoding().asymmetric ? "asymmetric" : "symmetric";
    object["group_size"] = tensor.encoding().group_size;
  }
  return object;
}

}  // namespace tbq
