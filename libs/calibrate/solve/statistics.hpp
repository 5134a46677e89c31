// What the inputs of some matrices say about the cost of their errors: e H e', for a row's errors
// e.
#pragma once

#include <optional>
#include <vector>

#include "calibrate/matrix.hpp"

namespace tbq {

// What is added to H's diagonal: a share of its mean, and of each entry itself.
struct Damping {
  float even;
  float own;
};

class Statistics {
 public:
  // The factor is made and used in squares of this size.
  static constexpr size_t kStep = 128;

  static uint64_t bytes(size_t columns, size_t aims);

  // A row of each is a token. H is scaled to a mean diagonal of 1, and then damped.
  // Inputs that say nothing, being all zero or not finite, give the identity. Runs parallel loops.
  void measure(MatrixView inputs, std::optional<MatrixView> aims, Damping first_damping);

  MatrixView hessian;
  std::vector<float> damping;       // What has been added to H's diagonal.
  std::vector<float> importance;    // H's diagonal.
  std::optional<MatrixView> cross;  // The aims, transposed, times the inputs, on the scale of H.

  // H with its columns in this order, of rising importance, is L L'.
  std::vector<uint32_t> order;
  // L, and L' in the squares above the diagonal ones.
  MatrixView factor;
  // Those of L's diagonal squares, one below the other.
  MatrixView inverses;

 private:
  void multiply_out(MatrixView inputs);
  bool scale_to_unit_diagonal();
  void forget();
  void damp(Damping more);
  bool try_to_factor();

  std::optional<MatrixView> aims_;
  Matrix hessian_memory_, cross_memory_, factor_memory_, inverse_memory_;
};

}  // namespace tbq
