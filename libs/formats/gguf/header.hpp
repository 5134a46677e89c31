// The part of one GGUF file that comes before the weights.
#pragma once

#include "formats/gguf/gguf.hpp"
#include "io/input_file.hpp"

namespace tbq::gguf {

// Appends the file's tensors, checked against its size, and returns its keys.
Metadata read_header(const InputFile& file, uint32_t file_index, std::vector<Tensor>& tensors);

}  // namespace tbq::gguf
