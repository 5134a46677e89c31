#include "engine/wide_groups.hpp"

#include <utility>

namespace tbq {

WideGroups::WideGroups(const Plan& plan) : plan_(plan) {
  for (size_t index = 0; index < plan.layout.tensors.size(); ++index) {
    const Tensor& tensor = plan.layout.tensors[index].tensor;
    const Geometry geometry(tensor);
    if (geometry.has_wide_groups()) groups_[index].resize(geometry.groups_before(tensor.count));
  }
}

const Codebook& WideGroups::codebook(size_t tensor) const {
  return plan_.layout.tensors[tensor].tensor.encoding()->codebook;
}

Search WideGroups::search(size_t tensor, uint64_t group) const {
  const Tensor& target = plan_.layout.tensors[tensor].tensor;
  const uint64_t size = Geometry(target).group_size();
  return {codebook(tensor), std::min(size, target.count - group * size)};
}

Residuals WideGroups::measure(size_t tensor, uint64_t group, std::span<const float> weights) const {
  const Candidates candidates = search(tensor, group).propose(groups_.at(tensor)[group].range);
  Residuals sums;
  measure_residuals(weights, candidates, codebook(tensor), sums);
  return sums;
}

void WideGroups::collect(const Piece& piece) {
  for (const GroupPart<Range>& part : piece.ranges) {
    Group& group = groups_.at(part.tensor)[part.group];
    group.range = group.range.joined(part.value);
    if (part.ends_group) group.grid = minmax_grid(group.range, codebook(part.tensor));
  }
  for (const GroupPart<Residuals>& part : piece.residuals) {
    running_ += part.value;
    if (!part.ends_group) continue;
    Group& group = groups_.at(part.tensor)[part.group];
    const Search finished = search(part.tensor, part.group);
    group.grid = finished.pick(finished.propose(group.range), std::exchange(running_, {}));
  }
}

}  // namespace tbq
