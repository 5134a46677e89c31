#include "results/inspection.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "formats/format.hpp"
#include "formats/record.hpp"
#include "results/describe.hpp"

namespace tbq {

std::vector<ByteShare> shares_of(const Model& model) {
  ByteShare codes = {"codes", "codes"};
  ByteShare scales = {"scales", "scales"};
  ByteShare zero_points = {"zero_points", "zero-points"};
  ByteShare masks = {"masks", "masks"};
  ByteShare kept = {"kept", "kept tensors"};
  ByteShare other = {"other", "headers, index and other files", model.size()};
  for (const Tensor& tensor : model.tensors) {
    (tensor.holds_codes() ? codes : kept).bytes += tensor.parts[kValues].size;
    scales.bytes += tensor.parts[kScales].size;
    zero_points.bytes += tensor.parts[kZeroPoints].size;
    masks.bytes += tensor.masks.size;
    other.bytes -= reported_bytes(tensor);
  }
  return {codes, scales, zero_points, masks, kept, other, {"total", "total", model.size()}};
}

std::string sparsity_text(const Tensor& tensor) {
  return tensor.nm_m == 0 ? "dense" : fmt::format("{}:{}", tensor.nm_n, tensor.nm_m);
}

std::string inspection_json(const Model& model) {
  OrderedJson result = {
      {"version", kJsonVersion},
      {"file", model.path.native()},
      {"format", model.format->name()},
      {"quantized", model.is_quantized()},
      {"recipe", model.recipe ? OrderedJson(recipe_json(*model.recipe)) : OrderedJson()}};
  for (const ByteShare& share : shares_of(model)) result["bytes"][share.key] = share.bytes;
  OrderedJson& tensors = result["tensors"] = OrderedJson::array();
  for (const size_t index : model.listing_order()) {
    const Tensor& tensor = model.tensors[index];
    OrderedJson& entry = tensors.emplace_back(tensor_json(tensor));
    entry["sparsity"] = sparsity_text(tensor);
    entry["checksum"] = tensor.checksum ? OrderedJson(hex16(*tensor.checksum)) : OrderedJson();
  }
  return json_document(result);
}

}  // namespace tbq
