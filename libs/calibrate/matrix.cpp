#include "calibrate/matrix.hpp"

#include <dlfcn.h>

#include "base/cancel.hpp"
#include "base/error.hpp"
#include "kernels/narrow.hpp"
#include "kernels/widen.hpp"

namespace tbq {
namespace {

constexpr size_t kCacheLine = 64;

// An odd number of cache lines, so that a column does not crowd into a few of a cache's sets.
size_t row_bytes(size_t columns, FloatType type) {
  return (ceil_div(columns * size_of(type), kCacheLine) | 1) * kCacheLine;
}

const Algebra* load_algebra() {
  void* const module = ::dlopen(TBQ_ALGEBRA_MODULE, RTLD_NOW | RTLD_LOCAL);
  void* const entry = module != nullptr ? ::dlsym(module, "tbq_algebra") : nullptr;
  if (entry != nullptr) return reinterpret_cast<decltype(&tbq_algebra)>(entry)();
  fail(TBQ_ALGEBRA_MODULE, std::string("it cannot be loaded: ") + ::dlerror(),
       "install all of tb-quant's files, and oneDNN");
}

}  // namespace

const Algebra& algebra() {
  static const Algebra* const kAlgebra = load_algebra();
  return *kAlgebra;
}

FloatType fastest_type() { return algebra().has_fast_bf16() ? FloatType::BF16 : FloatType::F32; }

void multiply(MatrixView left, MatrixView right, MatrixView out, Transpose transpose,
              Result result) {
  throw_if_cancelled();
  algebra().multiply(left, right, out, transpose, result);
}

void put_row(MatrixView matrix, size_t row, std::span<const float> values) {
  narrow(matrix.type, values, matrix.bytes(row).data());
}

void get_row(MatrixView matrix, size_t row, std::span<float> values) {
  widen(matrix.type, matrix.bytes(row), values);
}

MatrixView Matrix::take(size_t rows, size_t columns, FloatType type) {
  return {memory_.take(bytes(rows, columns, type)).data(), type, rows, columns,
          row_bytes(columns, type) / size_of(type)};
}

uint64_t Matrix::bytes(size_t rows, size_t columns, FloatType type) {
  return multiply_sizes(rows, row_bytes(columns, type));
}

}  // namespace tbq
