// The "pack-quantized" layout of compressed-tensors, which stores one weight as several arrays.
#pragma once

#include "formats/checkpoint/safetensors.hpp"
#include "formats/layout.hpp"

namespace tbq {

Encoding packed_encoding(unsigned bits, bool asymmetric, FloatType scale_type, uint64_t group_size);

// The arrays that store a tensor, packed or not. They point into `placed`.
std::vector<SafetensorsArray> arrays_of(PlacedTensor& placed);

// Replaces each layer's arrays by the one quantized tensor that they store.
void join_packed_layers(Model& model);

bool is_packed_array(std::string_view name);

}  // namespace tbq
