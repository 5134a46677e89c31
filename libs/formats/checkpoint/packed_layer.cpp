#include "formats/checkpoint/packed_layer.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "codecs/integers.hpp"
#include "codecs/plain.hpp"

namespace tbq::checkpoint {
namespace {

constexpr const char* kPacked = "_packed";
constexpr const char* kScale = "_scale";
constexpr const char* kShape = "_shape";
constexpr const char* kZeroPoint = "_zero_point";

using Shape = std::array<uint64_t, 2>;
using ByName = std::map<std::string_view, const Tensor*>;

[[noreturn]] void fail_layer(const Model& model, const std::string& name,
                             std::string_view problem) {
  fail(model.path, fmt::format("quantized tensor {} {}", in_quotes(name), problem),
       "only intact 4- and 8-bit pack-quantized layers can be read");
}

Tensor join_layer(const Model& model, const ByName& arrays, const std::string& name) {
  const auto array = [&](const char* suffix) -> const Tensor& {
    const auto found = arrays.find(name + suffix);
    if (found == arrays.end()) fail_layer(model, name, fmt::format("has no weight{}", suffix));
    return *found->second;
  };
  if (arrays.contains(name)) fail_layer(model, name, "is also stored unquantized");
  if (arrays.contains(name + "_g_idx")) fail_layer(model, name, "has reordered columns");
  const Tensor& packed = array(kPacked);
  const Tensor& scale = array(kScale);
  const Extent header = array(kShape).parts[kValues];
  if (header.size != sizeof(Shape) || packed.shape.size() != 2 || scale.shape.size() != 2 ||
      !scale.codec->is_float() || scale.count == 0) {
    fail_layer(model, name, "has arrays of the wrong kind");
  }
  const InputFile file(model.files[header.file].path);
  const auto [rows, columns] = load<Shape>(file.read_text(header.offset, header.size).data());
  if (rows != packed.rows() || columns == 0 || columns > kWidestPackedRow ||
      columns % scale.columns != 0) {
    fail_layer(model, name, "has a weight_shape that does not fit it");
  }

  PlannedTensor planned;
  Tensor& tensor = planned.tensor;
  tensor = {name, {rows, columns}, multiply_sizes(rows, columns), columns};
  tensor.codec = packed_codec(packed.columns == ceil_div(columns, 8) ? 4 : 8,
                              arrays.contains(name + kZeroPoint), scale.encoding().float_type,
                              columns / scale.columns);
  // What we would write for such a tensor is what must be there.
  for (const SafetensorsArray& expected : arrays_of(planned)) {
    const Tensor& stored = *arrays.at(expected.name);
    if (stored.shape != expected.shape || safetensors_dtype(stored.encoding()) != expected.dtype) {
      fail_layer(model, name, "has the wrong shape or type in " + in_quotes(stored.name));
    }
    *expected.extent = stored.parts[kValues];
  }
  return tensor;
}

bool is_packed_array(std::string_view name) { return name.ends_with(".weight_packed"); }

void join_packed_layers(Model& model) {
  ByName arrays;
  std::set<std::string> companions;
  const auto layer_name = [](const std::string& packed) {
    return packed.substr(0, packed.rfind('_'));
  };
  for (const Tensor& tensor : model.tensors) {
    arrays[tensor.name] = &tensor;
    if (!is_packed_array(tensor.name)) continue;
    for (const char* suffix : {kScale, kShape, kZeroPoint}) {
      companions.insert(layer_name(tensor.name) + suffix);
    }
  }
  std::vector<Tensor> joined;
  for (const Tensor& tensor : model.tensors) {
    if (is_packed_array(tensor.name)) {
      joined.push_back(join_layer(model, arrays, layer_name(tensor.name)));
    } else if (!companions.contains(tensor.name)) {
      joined.push_back(tensor);
    }
  }
  model.tensors = std::move(joined);
}

}  // namespace

CodecPtr packed_codec(unsigned bits, bool asymmetric, FloatType scale_type, uint64_t group_size) {
  // One of vLLM's kernels reads scales as unsigned.
  return integer_codec({bits, asymmetric, scale_type, /*positive_scales=*/true,
                        /*weighs_extremes=*/true},
                       group_size, Packing::Rows);
}

std::vector<SafetensorsArray> arrays_of(PlannedTensor& planned) {
  Tensor& tensor = planned.tensor;
  const Encoding& encoding = tensor.encoding();
  if (!tensor.codec->is_quantized()) {
    tensor.header = {};
    return {{tensor.name, safetensors_dtype(encoding), tensor.shape, &tensor.parts[kValues]}};
  }
  const uint64_t rows = tensor.rows();
  const uint64_t per_word = 32 / encoding.bits;
  const uint64_t groups = tensor.columns / encoding.group_size;
  tensor.header.size = sizeof(Shape);
  planned.header.resize(sizeof(Shape));
  store(planned.header.data(), Shape{rows, tensor.columns});
  std::vector<SafetensorsArray> arrays = {
      {tensor.name + kShape, "I64", {2}, &tensor.header},
      {tensor.name + kPacked,
       "I32",
       {rows, ceil_div(tensor.columns, per_word)},
       &tensor.parts[kValues]},
      {tensor.name + kScale, safetensors_dtype(encoding), {rows, groups}, &tensor.parts[kScales]}};
  if (encoding.asymmetric) {
    arrays.push_back({tensor.name + kZeroPoint,
                      "I32",
                      {ceil_div(rows, per_word), groups},
                      &tensor.parts[kZeroPoints]});
  }
  return arrays;
}

void recognise_quantized_layers(Folder& model) {
  const auto is_declared = [&](const char* key) {
    return !member(model.config.root, key).is_null();
  };
  const auto is_packed = [&](const char* key) {
    return text_or_empty(member(model.config.root, key), "format") == kPackQuantized;
  };
  if (std::ranges::any_of(kQuantizationKeys, is_packed)) join_packed_layers(model);
  const bool declared = std::ranges::any_of(kQuantizationKeys, is_declared);
  for (Tensor& tensor : model.tensors) {
    if (!tensor.is_opaque() || tensor.shape.size() < 2 || tensor.codec->name() == "BOOL") continue;
    const std::string_view leaf = std::string_view(tensor.name).substr(tensor.name.rfind('.') + 1);
    if (leaf.find("weight") != std::string_view::npos || (declared && !leaf.ends_with("_ids"))) {
      tensor.codec = opaque_codec(tensor.codec->name(), Encoding::Kind::Foreign);
    }
  }
}

}  // namespace tbq::checkpoint
