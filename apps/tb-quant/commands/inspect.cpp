#include <fmt/format.h>

#include "base/text.hpp"
#include "commands/commands.hpp"
#include "results/describe.hpp"
#include "results/inspection.hpp"
#include "terminal/table.hpp"

namespace tbq {
namespace {

std::string inspection_text(const Model& model) {
  Table tensors("<><<<>", {"tensor", "shape", "type", "group size", "sparsity", "bytes"});
  for (const size_t index : model.listing_order()) {
    const Tensor& tensor = model.tensors[index];
    tensors.add({tensor.name, shape_text(tensor), tensor.codec->name(), grouping_text(tensor),
                 sparsity_text(tensor), std::to_string(reported_bytes(tensor))});
  }
  Table totals("<>>>", {counted(model.tensors.size(), "tensor"), "bytes", "size", "share"});
  for (const ByteShare& share : shares_of(model)) {
    if (share.bytes == 0) continue;
    totals.add({share.label, std::to_string(share.bytes), human_size(share.bytes),
                fmt::format("{:.1f}%", 100 * ratio(share.bytes, model.size()))});
  }
  const char* no_recipe =
      model.is_quantized() ? "not recorded" : "none, the model is not quantized";
  return fmt::format("{}\n{}\nrecipe: {}\n", tensors.text(columns_for_tables()), totals.text(),
                     model.recipe ? printable(model.recipe->flags()) : no_recipe);
}

}  // namespace

int run_inspect(const Arguments& arguments, Console& console) {
  const std::unique_ptr<Model> model = open_named_model(arguments.file);
  console.print_result((arguments.json ? inspection_json : inspection_text)(*model));
  return kExitDone;
}

}  // namespace tbq
