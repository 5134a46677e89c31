#pragma once

#include <span>

#include "base/bytes.hpp"
#include "base/numbers.hpp"

namespace tbq {

// Converts stored floats, aligned or not, to FP32. Infinities and NaNs keep their meaning.
void widen(FloatType type, Bytes stored, std::span<float> out);

}  // namespace tbq
