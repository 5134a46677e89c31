#include <fmt/format.h>

#include "base/text.hpp"
#include "commands/commands.hpp"
#include "formats/record.hpp"
#include "reports/describe.hpp"
#include "terminal/table.hpp"

namespace tbq {
namespace {

struct Share {
  const char* key;
  const char* label;
  uint64_t bytes = 0;
};

// They add up to the model's size.
std::vector<Share> shares_of(const Model& model) {
  Share codes = {"codes", "codes"};
  Share scales = {"scales", "scales"};
  Share zero_points = {"zero_points", "zero-points"};
  Share masks = {"masks", "masks"};
  Share kept = {"kept", "kept tensors"};
  Share other = {"other", "headers, index and other files", model.size()};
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

std::string inspection_text(const Model& model) {
  Table tensors("<><<<>", {"tensor", "shape", "type", "groups", "sparsity", "bytes"});
  for (const size_t index : model.listing_order()) {
    const Tensor& tensor = model.tensors[index];
    tensors.add({tensor.name, shape_text(tensor), tensor.codec->name(), grouping_text(tensor),
                 sparsity_text(tensor), std::to_string(reported_bytes(tensor))});
  }
  Table totals("<>>>", {counted(model.tensors.size(), "tensor"), "bytes", "size", "share"});
  for (const Share& share : shares_of(model)) {
    totals.add({share.label, std::to_string(share.bytes), human_size(share.bytes),
                fmt::format("{:.1f}%", 100 * ratio(share.bytes, model.size()))});
  }
  const char* no_recipe =
      model.is_quantized() ? "not recorded" : "none, the model is not quantized";
  return fmt::format("{}\n{}\nrecipe: {}\n", tensors.text(), totals.text(),
                     model.recipe ? printable(model.recipe->flags()) : no_recipe);
}

std::string inspection_json(const Model& model) {
  OrderedJson result = {
      {"version", kJsonVersion},
      {"file", model.path.native()},
      {"format", model.format->name()},
      {"quantized", model.is_quantized()},
      {"recipe", model.recipe ? OrderedJson(recipe_json(*model.recipe)) : OrderedJson()}};
  for (const Share& share : shares_of(model)) result["bytes"][share.key] = share.bytes;
  OrderedJson& tensors = result["tensors"] = OrderedJson::array();
  for (const size_t index : model.listing_order()) {
    const Tensor& tensor = model.tensors[index];
    OrderedJson& entry = tensors.emplace_back(tensor_json(tensor));
    entry["sparsity"] = sparsity_text(tensor);
    entry["checksum"] = tensor.checksum ? OrderedJson(hex16(*tensor.checksum)) : OrderedJson();
  }
  return json_document(result);
}

}  // namespace

int run_inspect(const Arguments& arguments, Console& console) {
  const std::unique_ptr<Model> model = open_model(arguments.file);
  console.print_result((arguments.json ? inspection_json : inspection_text)(*model));
  return kExitDone;
}

}  // namespace tbq
