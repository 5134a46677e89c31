#include "formats/checkpoint/packed_layer.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "formats/geometry.hpp"

namespace tbq {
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
  const Extent header = array(kShape).values;
  if (header.size != sizeof(Shape) || packed.shape.size() != 2 || scale.shape.size() != 2 ||
      scale.float_type() == nullptr || scale.count == 0) {
    fail_layer(model, name, "has arrays of the wrong kind");
  }
  const InputFile file(model.files[header.file].path);
  const auto [rows, columns] = load<Shape>(file.read_text(header.offset, header.size).data());
  if (rows != packed.rows() || columns == 0 || columns > kWidestPackedRow ||
      columns % scale.columns() != 0) {
    fail_layer(model, name, "has a weight_shape that does not fit it");
  }

  PlacedTensor placed;
  Tensor& tensor = placed.tensor;
  tensor.name = name;
  tensor.shape = {rows, columns};
  tensor.count = multiply_sizes(rows, columns);
  tensor.storage = packed_encoding(packed.columns() == ceil_div(columns, 8) ? 4 : 8,
                                   arrays.contains(name + kZeroPoint), *scale.float_type(),
                                   columns / scale.columns());
  // What we would write for such a tensor is what must be there.
  for (const SafetensorsArray& expected : arrays_of(placed)) {
    const Tensor& stored = *arrays.at(expected.name);
    if (stored.shape != expected.shape || safetensors_dtype(stored.storage) != expected.dtype) {
      fail_layer(model, name, "has the wrong shape or type in " + in_quotes(stored.name));
    }
    *expected.extent = stored.values;
  }
  return tensor;
}

}  // namespace

Encoding packed_encoding(unsigned bits, bool asymmetric, FloatType scale_type,
                         uint64_t group_size) {
  // One of vLLM's kernels reads scales as unsigned.
  return {{bits, asymmetric, scale_type, /*positive_scales=*/true}, group_size, Packing::Rows};
}

std::vector<SafetensorsArray> arrays_of(PlacedTensor& placed) {
  Tensor& tensor = placed.tensor;
  const Encoding* encoding = tensor.encoding();
  if (encoding == nullptr) {
    tensor.header = {};
    return {{tensor.name, safetensors_dtype(tensor.storage), tensor.shape, &tensor.values}};
  }
  const uint64_t rows = tensor.rows();
  const uint64_t columns = tensor.columns();
  const uint64_t per_word = Geometry(tensor).codes_per_word();
  const uint64_t groups = columns / encoding->group_size;
  tensor.header.size = sizeof(Shape);
  placed.header.resize(sizeof(Shape));
  store(placed.header.data(), Shape{rows, columns});
  std::vector<SafetensorsArray> arrays = {
      {tensor.name + kShape, "I64", {2}, &tensor.header},
      {tensor.name + kPacked, "I32", {rows, ceil_div(columns, per_word)}, &tensor.values},
      {tensor.name + kScale,
       safetensors_dtype(encoding->codebook.scale_type),
       {rows, groups},
       &tensor.scales}};
  if (encoding->codebook.asymmetric) {
    arrays.push_back(
        {tensor.name + kZeroPoint, "I32", {ceil_div(rows, per_word), groups}, &tensor.zero_points});
  }
  return arrays;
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

}  // namespace tbq
