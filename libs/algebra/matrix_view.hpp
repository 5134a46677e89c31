#pragma once

#include <span>

#include "base/bytes.hpp"
#include "base/numbers.hpp"

namespace tbq {

// A rectangle of FP32 or BF16 numbers in someone else's memory, row by row.
struct MatrixView {
  uint8_t* data = nullptr;
  FloatType type = FloatType::F32;
  size_t rows = 0;
  size_t columns = 0;
  size_t stride = 0;  // In numbers.

  static MatrixView of(float* numbers, size_t rows, size_t columns) {
    return {reinterpret_cast<uint8_t*>(numbers), FloatType::F32, rows, columns, columns};
  }

  MatrixView some_rows(size_t first, size_t count) const {
    return {data + first * stride * size_of(type), type, count, columns, stride};
  }
  MatrixView some_columns(size_t first, size_t count) const {
    return {data + first * size_of(type), type, rows, count, stride};
  }
  MutableBytes bytes(size_t row) const { return {some_rows(row, 1).data, columns * size_of(type)}; }
  // For FP32.
  std::span<float> operator[](size_t row) const {
    return {reinterpret_cast<float*>(data) + row * stride, columns};
  }
};

}  // namespace tbq
