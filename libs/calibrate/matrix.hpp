#pragma once

#include "algebra/algebra.hpp"
#include "base/buffer.hpp"

namespace tbq {

// Loads the module. Throws if it is not installed.
const Algebra& algebra();

// BF16 where the CPU multiplies that twice as fast, and else FP32.
FloatType fastest_type();

// Stops for a Cancellation.
void multiply(MatrixView left, MatrixView right, MatrixView out,
              Transpose transpose = Transpose::Neither, Result result = Result::Set);

// These convert between FP32 and the matrix's type.
void put_row(MatrixView matrix, size_t row, std::span<const float> values);
void get_row(MatrixView matrix, size_t row, std::span<float> values);

// Memory for a matrix, which only grows.
class Matrix {
 public:
  // What it held is lost, unless the shape stays.
  MatrixView take(size_t rows, size_t columns, FloatType type = FloatType::F32);
  static uint64_t bytes(size_t rows, size_t columns, FloatType type = FloatType::F32);

 private:
  Buffer<uint8_t> memory_;
};

}  // namespace tbq
