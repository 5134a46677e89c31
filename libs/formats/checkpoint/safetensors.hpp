// One safetensors file: a JSON header whose ranges tile the data behind it.
#pragma once

#include "base/json.hpp"
#include "io/input_file.hpp"
#include "model/tensor.hpp"

namespace tbq::checkpoint {

// Appends the file's tensors in the order of their data, and returns its metadata.
JsonDocument read_safetensors(const InputFile& file, uint32_t file_index,
                              std::vector<Tensor>& tensors);

// One array to be stored. `extent` has its size, and gets its offset.
struct SafetensorsArray {
  std::string name;
  std::string dtype;
  std::vector<uint64_t> shape;
  Extent* extent;
};

// "F32", "BF16", "I64", ...; of a quantized encoding, that of its scales.
std::string safetensors_dtype(const Encoding& encoding);

// The header up to its last metadata member, so that more can be appended.
std::string begin_safetensors_header(const Json& metadata);

// Places the arrays and completes the header. Returns the file's size.
uint64_t finish_safetensors_header(std::string& header, std::vector<SafetensorsArray> arrays);

}  // namespace tbq::checkpoint
