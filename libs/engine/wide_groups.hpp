// Grids for groups that are wider than a block. They come from passes of their own: one for each
// group's range and, for the mse method, one for its residuals. Parts are added up in order,
// block by block, so the result does not depend on how blocks were dealt to threads.
#pragma once

#include <unordered_map>

#include "engine/piece.hpp"
#include "kernels/search.hpp"
#include "plan/plan.hpp"

namespace tbq {

class WideGroups {
 public:
  explicit WideGroups(const Plan& plan);

  bool has(size_t tensor) const { return groups_.contains(tensor); }

  // For workers, once the passes before theirs have been collected.
  Residuals measure(size_t tensor, uint64_t group, std::span<const float> weights) const;
  Grid grid(size_t tensor, uint64_t group) const { return groups_.at(tensor)[group].grid; }

  void collect(const Piece& piece);

 private:
  struct Group {
    Range range{};
    Grid grid;
  };

  const Codebook& codebook(size_t tensor) const;
  Search search(size_t tensor, uint64_t group) const;

  const Plan& plan_;
  std::unordered_map<size_t, std::vector<Group>> groups_;
  Residuals running_;
};

}  // namespace tbq
