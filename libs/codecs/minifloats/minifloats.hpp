// The floating-point encodings of compressed-tensors. See docs/checkpoints.md.
//
// `model_type` is the type that the model computes in. llm-compressor's formulas round their steps
// to it, and so does the minmax method.
#pragma once

#include "codecs/codec.hpp"

namespace tbq::minifloats {

inline constexpr uint64_t kBlockSide = 128;
inline constexpr uint64_t kMxGroup = 32;
inline constexpr uint64_t kNvGroup = 16;

CodecPtr fp8(FloatType model_type, uint64_t columns);
CodecPtr fp8_block(FloatType model_type);
CodecPtr mxfp4();
// To decode, it needs the tensor's global scale. To encode, its Survey finds that.
CodecPtr nvfp4(FloatType model_type, float global_scale = 1);

}  // namespace tbq::minifloats
