// What the inputs of some matrices say about the cost of their errors: e H e', for a row's errors
// e.
#pragma once

#include <optional>
#include <vector>

#include "calibrate/matrix.hpp"

namespace tbq {

class Statistics {
 public:
  // The factor is made and used in squares of this size.
  static constexpr size_t kStep = 128;

  static uint64_t bytes(size_t columns, size_t aims);

  // A row of each is a token. `damping` is added to H's diagonal, whose mean is 1 before.
  // Inputs that say nothing, being all zero or not finite, give the identity. Runs parallel loops.
  void measure(Block inputs, std::optional<Block> aims, float damping);

  Block hessian;
  float damping = 0;
  std::vector<float> importance;  // H's diagonal.
  std::optional<Block> cross;     // aims' inputs, on the scale of H.

  // H with its columns in this order, of rising importance, is L L'.
  std::vector<uint32_t> order;
  // L, and L' in the squares above the diagonal ones.
  Block factor;
  // Those of L's diagonal squares, one below the other.
  Block inverses;

 private:
  void multiply_out(Block inputs);
  bool scale_to_unit_diagonal();
  void forget();
  void damp(float more);
  bool try_to_factor();

  std::optional<Block> aims_;
  Matrix hessian_memory_, cross_memory_, factor_memory_, inverse_memory_;
};

}  // namespace tbq
