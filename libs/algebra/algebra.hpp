// Matrix products and factorizations. They live in a module of their own, which is loaded when it
// is first needed, since oneDNN would cost every other run a millisecond and 5 MiB.
#pragma once

#include "algebra/matrix_view.hpp"

namespace tbq {

enum class Transpose : uint8_t { Neither, Left, Right };
enum class Result : uint8_t { Set, Add, Subtract };

// Each call runs on the calling thread alone, so equal calls give equal bits on one kind of CPU.
class Algebra {
 public:
  virtual bool has_fast_bf16() const = 0;
  // The factors have one type, and `out` is FP32. Only FP32 products can be subtracted.
  virtual void multiply(MatrixView left, MatrixView right, MatrixView out, Transpose,
                        Result) const = 0;
  // Makes the lower triangle its Cholesky factor, and `inverse` that factor's inverse.
  // False if the matrix is not positive definite.
  virtual bool factor(MatrixView square, MatrixView inverse) const = 0;

 protected:
  ~Algebra() = default;
};

}  // namespace tbq

extern "C" [[gnu::visibility("default")]] const tbq::Algebra* tbq_algebra();
