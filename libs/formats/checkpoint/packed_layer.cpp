#include "formats/checkpoint/packed_layer.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "codecs/integers.hpp"
#include "codecs/minifloats/minifloats.hpp"
#include "codecs/plain.hpp"
#include "formats/checkpoint/float_layouts.hpp"

namespace tbq::checkpoint {
namespace {

constexpr const char* kPacked = "_packed";
constexpr const char* kScale = "_scale";
constexpr const char* kShape = "_shape";
constexpr const char* kZeroPoint = "_zero_point";
constexpr const char* kGlobalScale = "_global_scale";

using Shape = std::array<uint64_t, 2>;
using ByName = std::map<std::string_view, const Tensor*>;

[[noreturn]] void fail_layer(const Model& model, const std::string& name,
                             std::string_view problem) {
  fail(model.path, fmt::format("quantized tensor {} {}", in_quotes(name), problem),
       "only intact 4- and 8-bit pack-quantized layers can be read");
}

template <class T>
T content_of(const Model& model, const Tensor& array) {
  const Extent extent = array.parts[kValues];
  const InputFile file(model.files[extent.file].path);
  return load<T>(file.read_text(extent.offset, sizeof(T)).data());
}

// What we would write for such a tensor is what must be there. Returns the first array that is not.
std::string take_arrays(const ByName& arrays, PlannedTensor& planned) {
  for (const SafetensorsArray& expected : arrays_of(planned)) {
    const auto found = arrays.find(expected.name);
    if (found == arrays.end() || found->second->shape != expected.shape ||
        safetensors_dtype(found->second->encoding()) != expected.dtype) {
      return expected.name;
    }
    *expected.extent = found->second->parts[kValues];
  }
  return "";
}

Tensor join_integers(const Model& model, const ByName& arrays, const std::string& name) {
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
  const auto [rows, columns] = content_of<Shape>(model, array(kShape));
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
  if (const std::string wrong = take_arrays(arrays, planned); !wrong.empty()) {
    fail_layer(model, name, "has the wrong shape or type in " + in_quotes(wrong));
  }
  return tensor;
}

// Nothing for a layout that we do not write, such as FP8 with one scale for the tensor.
std::optional<Tensor> join_floats(const Model& model, const ByName& arrays, const std::string& name,
                                  const Tensor& values) {
  const bool is_fp8 = values.codec->name() == kFp8Array;
  const uint64_t columns = values.columns * (is_fp8 ? 1 : 2);
  const auto scale = arrays.find(name + kScale);
  const auto global = arrays.find(name + kGlobalScale);
  if (scale == arrays.end() || values.shape.size() != 2 || values.count == 0 ||
      columns > kWidestPackedRow || (!is_fp8 && arrays.contains(name))) {
    return std::nullopt;
  }
  const FloatType type = scale->second->encoding().float_type;
  std::vector<CodecPtr> codecs;
  if (is_fp8) {
    codecs = {minifloats::fp8(type, columns), minifloats::fp8_block(type)};
  } else if (global == arrays.end()) {
    if (columns % minifloats::kMxGroup == 0) codecs = {minifloats::mxfp4()};
  } else if (global->second->parts[kValues].size == sizeof(float) &&
             columns % minifloats::kNvGroup == 0) {
    codecs = {minifloats::nvfp4(type, content_of<float>(model, *global->second))};
  }
  for (const CodecPtr& codec : codecs) {
    PlannedTensor planned = {
        {name, {values.rows(), columns}, values.rows() * columns, columns, codec}};
    if (take_arrays(arrays, planned).empty()) return std::move(planned.tensor);
  }
  return std::nullopt;
}

void join_layers(Model& model, bool has_integers) {
  ByName arrays;
  for (const Tensor& tensor : model.tensors) arrays[tensor.name] = &tensor;
  std::map<const Tensor*, Tensor> layers;
  std::set<const Tensor*> companions;
  for (const Tensor& tensor : model.tensors) {
    const bool is_packed = tensor.name.ends_with(".weight_packed");
    const std::string& type = tensor.codec->name();
    if (!is_packed && !(tensor.name.ends_with(".weight") && type == kFp8Array)) continue;
    const std::string name =
        is_packed ? tensor.name.substr(0, tensor.name.rfind('_')) : tensor.name;
    std::optional<Tensor> layer;
    if (!is_packed || type == "U8") layer = join_floats(model, arrays, name, tensor);
    if (is_packed && type != "U8" && has_integers) layer = join_integers(model, arrays, name);
    if (!layer) continue;
    layers.emplace(&tensor, std::move(*layer));
    for (const char* suffix : {kScale, kShape, kZeroPoint, kGlobalScale}) {
      if (const auto found = arrays.find(name + suffix); found != arrays.end()) {
        companions.insert(found->second);
      }
    }
  }
  std::vector<Tensor> joined;
  for (Tensor& tensor : model.tensors) {
    if (companions.contains(&tensor)) continue;
    joined.push_back(std::move(layers.contains(&tensor) ? layers.at(&tensor) : tensor));
  }
  model.tensors = std::move(joined);
}

std::vector<SafetensorsArray> arrays_of_floats(Tensor& tensor, const FloatLayout& layout) {
  const Encoding& encoding = tensor.encoding();
  const uint64_t rows = tensor.rows();
  const std::vector<uint64_t> scales = {
      layout.has_blocks() ? ceil_div(rows, encoding.group_size) : rows,
      ceil_div(tensor.columns, encoding.group_size)};
  if (encoding.bits == 8) {
    return {{tensor.name, kFp8Array, tensor.shape, &tensor.parts[kValues]},
            {tensor.name + kScale, safetensors_dtype(encoding), scales, &tensor.parts[kScales]}};
  }
  std::vector<SafetensorsArray> arrays = {
      {tensor.name + kPacked, "U8", {rows, tensor.columns / 2}, &tensor.parts[kValues]},
      {tensor.name + kScale, std::string(layout.scale_in_safetensors), scales,
       &tensor.parts[kScales]}};
  if (!layout.has_global_scale()) return arrays;
  tensor.header.size = sizeof(float);
  arrays.push_back({tensor.name + kGlobalScale, "F32", {1}, &tensor.header});
  return arrays;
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
  if (const auto* layout = float_layout(encoding.name)) return arrays_of_floats(tensor, *layout);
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
  for (const char* key : kQuantizationKeys) {
    const Json& config = member(model.config.root, key);
    const std::string format = text_or_empty(config, "format");
    if (format != kPackQuantized && text_or_empty(config, "quant_method") != kQuantMethod) continue;
    join_layers(model, format == kPackQuantized || format == "mixed-precision");
    break;
  }
  const bool declared = std::ranges::any_of(kQuantizationKeys, is_declared);
  for (Tensor& tensor : model.tensors) {
    if (!tensor.is_opaque() || tensor.shape.size() < 2 || tensor.codec->name() == "BOOL") continue;
    const std::string_view leaf = std::string_view(tensor.name).substr(tensor.name.rfind('.') + 1);
    if (leaf.contains("weight") || (declared && !leaf.ends_with("_ids"))) {
      tensor.codec = opaque_codec(tensor.codec->name(), Encoding::Kind::Foreign);
    }
  }
}

}  // namespace tbq::checkpoint
