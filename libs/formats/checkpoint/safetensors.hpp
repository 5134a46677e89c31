// One safetensors file: a JSON header whose ranges tile the data behind it.
#pragma once

#include "formats/json.hpp"

namespace tbq {

struct SafetensorsFile {
  Json metadata = Json::object();
  std::vector<Tensor> tensors;  // In the order of their data.
};

SafetensorsFile read_safetensors(const InputFile& file, uint32_t file_index);

// One array to be stored. `extent` has its size, and gets its offset.
struct SafetensorsArray {
  std::string name;
  std::string dtype;
  std::vector<uint64_t> shape;
  Extent* extent;
};

// "F32", "BF16", "I64", ... for anything but an Encoding.
std::string safetensors_dtype(const Storage& storage);

// The header up to its last metadata member, so that more can be appended.
std::string begin_safetensors_header(const Json& metadata);

// Places the arrays and completes the header. Returns the file's size.
uint64_t finish_safetensors_header(std::string& header, std::vector<SafetensorsArray> arrays);

}  // namespace tbq
