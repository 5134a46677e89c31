#include <fmt/format.h>

#include "base/text.hpp"
#include "formats/format.hpp"

namespace tbq {

std::vector<View> views_of_source(const Model& model, const Model& source) {
  const auto fail_other = [&](const std::string& problem) {
    fail(model.path, fmt::format("not made from {}: {}", source.path.native(), problem),
         "give --model the floating-point model that it was converted from");
  };
  if (source.is_quantized()) fail_other("that model is quantized itself");
  if (!model.format->can_be_made_from(*source.format)) fail_other("that model has another format");
  std::vector<PlannedTensor> expected = model.format->tensors_for(source);
  std::map<std::string_view, PlannedTensor*> by_name;
  for (PlannedTensor& planned : expected) by_name[planned.tensor.name] = &planned;
  std::vector<View> views;
  for (const Tensor& tensor : model.tensors) {
    const auto found = by_name.extract(tensor.name);
    if (!found) fail_other("that model has no tensor " + in_quotes(tensor.name));
    const Tensor& original = found.mapped()->tensor;
    if (tensor.encoding().kind == Encoding::Kind::Foreign) {
      fail(model.path,
           fmt::format("tensor {} is {}, which tb-quant cannot decode", in_quotes(tensor.name),
                       tensor.codec->name()),
           "leave --model out to check the structure");
    }
    if (original.count != tensor.count || original.columns != tensor.columns ||
        original.masks.size != tensor.masks.size ||
        ((tensor.is_opaque() || original.is_opaque()) &&
         tensor.encoding() != original.encoding())) {
      fail_other("tensor " + in_quotes(tensor.name) + " has another size or type there");
    }
    views.push_back(std::move(found.mapped()->view));
  }
  if (!by_name.empty()) {
    fail_other("only that model has tensor " + in_quotes(by_name.begin()->first));
  }
  return views;
}

}  // namespace tbq
