#pragma once

#include "formats/json.hpp"
#include "formats/layout.hpp"

namespace tbq {

inline constexpr const char* kQuantizationKey = "quantization_config";
inline constexpr const char* kPackQuantized = "pack-quantized";

// The part of config.json that tells a loader which modules are stored how.
Json quantization_config(const Layout& layout);

}  // namespace tbq
