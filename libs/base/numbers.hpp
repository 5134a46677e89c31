// The number formats that kernels, containers and plans all speak of.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tbq {

enum class FloatType : uint8_t { F32, F16, BF16, F64 };

constexpr size_t size_of(FloatType type) {
  if (type == FloatType::F64) return 8;
  return type == FloatType::F32 ? 4 : 2;
}

enum class Method : uint8_t { MinMax, Mse, Calibrated };

// Which integers and scales may stand for a group of weights.
struct IntegerType {
  unsigned bits = 4;
  bool asymmetric = false;
  FloatType scale_type = FloatType::F32;
  bool positive_scales = false;  // Rules out zero too.
  bool weighs_extremes = false;  // The search counts the errors of a group's two ends extra.

  unsigned largest_code() const { return (1U << bits) - 1; }
  unsigned middle_code() const { return 1U << (bits - 1); }
};

}  // namespace tbq
