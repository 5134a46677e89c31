#include "formats/checkpoint/safetensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "codecs/plain.hpp"
#include "formats/entry.hpp"
#include "formats/signature.hpp"

namespace tbq::checkpoint {
namespace {

constexpr const char* kMetadataKey = "__metadata__";
constexpr uint64_t kLengthBytes = sizeof(uint64_t);

// In the order of FloatType.
constexpr std::array<std::string_view, 4> kFloatDtypes = {"F32", "F16", "BF16", "F64"};

// 0 for an unknown type. All but two names carry their width: U8, BF16, F8_E4M3, F6_E2M3.
uint64_t bits_per_element(std::string_view dtype) {
  if (dtype == "BOOL") return 8;
  const std::string_view name = dtype.substr(0, dtype.find('_'));
  const size_t digits = name.starts_with("BF") ? 2 : 1;
  if (name.find_first_of("BCFIU") != 0) return 0;
  const uint64_t bits = parse_unsigned(name.substr(digits)).value_or(0);
  return bits <= 64 ? bits : 0;
}

Tensor read_tensor(const Entry& entry) {
  Tensor tensor;
  tensor.name = entry.tensor();
  tensor.shape = entry.numbers("shape");
  tensor.count = count_of(tensor.shape);
  tensor.columns = tensor.shape.empty() ? 1 : tensor.shape.back();

  const std::string_view dtype = entry.text("dtype");
  const uint64_t bits = bits_per_element(dtype);
  if (bits == 0) entry.reject("it has the unknown type " + in_quotes(dtype));
  const auto* const known = std::ranges::find(kFloatDtypes, dtype);
  tensor.codec = known == kFloatDtypes.end()
                     ? opaque_codec(std::string(dtype))
                     : float_codec(static_cast<FloatType>(known - kFloatDtypes.begin()));

  const std::vector<uint64_t> range = entry.numbers("data_offsets");
  if (range.size() != 2 || range[0] > range[1]) entry.reject("its \"data_offsets\" are no range");
  tensor.parts[kValues] = {0, range[0], range[1] - range[0]};
  const uint64_t total_bits = multiply_sizes(tensor.count, bits);
  if (total_bits % 8 != 0 || total_bits / 8 != tensor.parts[kValues].size) {
    entry.reject(
        fmt::format("its shape and type do not fit its {} bytes", tensor.parts[kValues].size));
  }
  return tensor;
}

void require_tiling(const InputFile& file, std::span<const Tensor> tensors, uint64_t data_size) {
  uint64_t end = 0;
  for (const Tensor& tensor : tensors) {
    if (tensor.parts[kValues].offset != end) {
      fail_damaged(
          file.path(),
          fmt::format("tensor {} {} the one before it", in_quotes(tensor.name),
                      tensor.parts[kValues].offset < end ? "overlaps" : "leaves a hole after"));
    }
    end = tensor.parts[kValues].end();
    if (end > data_size) {
      fail_damaged(file.path(),
                   "truncated: the file is cut off in tensor " + in_quotes(tensor.name));
    }
  }
  if (end < data_size) {
    fail_damaged(file.path(),
                 fmt::format("a hole of {} trailing bytes belongs to no tensor", data_size - end));
  }
}

}  // namespace

JsonDocument read_safetensors(const InputFile& file, uint32_t file_index,
                              std::vector<Tensor>& tensors) {
  read_signature(file);
  if (file.size() < kLengthBytes) {
    fail_damaged(file.path(), "truncated: it is cut off in its header");
  }
  const auto length = load<uint64_t>(file.read_text(0, kLengthBytes).data());
  if (length >> 32 != 0) {
    fail_damaged(file.path(), "not a safetensors file: its header is past every limit");
  }
  require_index_size(file.path(), "the header", length);
  const uint64_t data_offset = kLengthBytes + length;
  if (data_offset > file.size()) {
    fail_damaged(file.path(), "truncated: it is cut off in its header");
  }

  JsonDocument header =
      parse_object(file.read_text(kLengthBytes, length), file.path(), "the header");
  JsonDocument metadata;
  const size_t before = tensors.size();
  for (auto& [name, value] : header.root.get_ref<Json::object_t&>()) {
    throw_if_cancelled();
    if (name != kMetadataKey) {
      tensors.push_back(read_tensor(Entry(value, file.path(), name)));
    } else if (!value.is_null()) {
      metadata.root = std::move(value);
    }
  }
  if (!metadata.root.is_object() || !std::ranges::all_of(metadata.root, is_text)) {
    fail_damaged(file.path(), "the header's metadata holds more than strings");
  }
  const std::span<Tensor> own = std::span(tensors).subspan(before);
  // Empty tensors can share an offset.
  std::ranges::sort(own, {}, [](const Tensor& tensor) {
    return std::tie(tensor.parts[kValues].offset, tensor.parts[kValues].size, tensor.name);
  });
  require_tiling(file, own, file.size() - data_offset);
  for (Tensor& tensor : own) {
    tensor.parts[kValues].file = file_index;
    tensor.parts[kValues].offset += data_offset;
  }
  return metadata;
}

std::string safetensors_dtype(const Encoding& encoding) {
  const bool has_floats =
      encoding.kind == Encoding::Kind::Float || encoding.kind == Encoding::Kind::Quantized;
  return has_floats ? std::string(kFloatDtypes[static_cast<size_t>(encoding.float_type)])
                    : encoding.name;
}

std::string begin_safetensors_header(const Json& metadata) {
  std::string header = std::string(kLengthBytes, '\0') + Json{{kMetadataKey, metadata}}.dump();
  header.resize(header.size() - std::string_view("}}").size());
  return header;
}

uint64_t finish_safetensors_header(std::string& header, std::vector<SafetensorsArray> arrays) {
  // Wider types first keeps every array aligned without holes.
  std::ranges::stable_sort(arrays, std::greater(), [](const SafetensorsArray& array) {
    return bits_per_element(array.dtype);
  });
  header += '}';
  uint64_t end = 0;
  for (const SafetensorsArray& array : arrays) {
    array.extent->offset = end;
    end = array.extent->end();
    throw_if_cancelled();
    fmt::format_to(std::back_inserter(header),
                   R"(,{}:{{"data_offsets":[{},{}],"dtype":{},"shape":[{}]}})",
                   json_string(array.name), array.extent->offset, end, json_string(array.dtype),
                   fmt::join(array.shape, ","));
  }
  header += '}';
  header.resize(round_up(header.size(), 8), ' ');
  store<uint64_t>(header.data(), header.size() - kLengthBytes);
  for (const SafetensorsArray& array : arrays) array.extent->offset += header.size();
  return add_sizes(end, header.size());
}

}  // namespace tbq::checkpoint
