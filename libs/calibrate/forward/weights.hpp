#pragma once

#include "algebra/matrix_view.hpp"
#include "engine/sources.hpp"
#include "model/view.hpp"

namespace tbq {

// A source's weights at any place, from any thread: its own, or as a conversion of it has them.
class WeightReader {
 public:
  explicit WeightReader(const Model& source);
  // Throws if the conversion is of another model.
  WeightReader(const Model& conversion, const Model& source);

  // For a tied tensor that the conversion may have left out.
  void stand_in(size_t absent, size_t other);

  const Sources& files() const { return files_; }

  void read(size_t tensor, uint64_t first, std::span<float> out) const;
  void read_rows(size_t tensor, uint64_t first_row, MatrixView out) const;
  // Throws for a weight that is NaN or beyond `limit`.
  void require_within(size_t tensor, Weights weights, float limit) const;

 private:
  const View& view_of(size_t tensor) const;
  void read_stored(const Tensor& tensor, Stretch stretch, std::span<float> out) const;

  const Model& source_;
  Sources files_;
  // For each of the source's tensors, of the model in `files_`. Any change is to be undone.
  std::vector<View> views_;
};

}  // namespace tbq
