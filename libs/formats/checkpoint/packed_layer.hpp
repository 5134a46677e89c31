// The layouts of compressed-tensors, which store one weight as several arrays.
#pragma once

#include "formats/checkpoint/checkpoint.hpp"
#include "formats/checkpoint/safetensors.hpp"

namespace tbq::checkpoint {

CodecPtr packed_codec(unsigned bits, bool asymmetric, FloatType scale_type, uint64_t group_size);

// The arrays that store a tensor, packed or not. They point into `planned`.
std::vector<SafetensorsArray> arrays_of(PlannedTensor& planned);

// Replaces each packed layer's arrays by the one tensor that they store, and marks the weights that
// some other method has quantized. A config can outlive its quantization, so it proves nothing.
void recognise_quantized_layers(Folder& model);

}  // namespace tbq::checkpoint
