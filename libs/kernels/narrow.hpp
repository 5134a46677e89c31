#pragma once

#include <span>

#include "base/bytes.hpp"
#include "base/numbers.hpp"

namespace tbq {

// Stores floats, aligned or not, as `type`, which is not FP64. Ties go to even. For 16 bits, the
// values must be finite and within the type's range.
void narrow(FloatType type, std::span<const float> values, uint8_t* out);

}  // namespace tbq
