// The search for a block's scales.
//
// Each trial rounds a group to one grid, fits scale and offset to those codes by weighted least
// squares, and rounds them to what the block can store. The stored pair of least error wins, and is
// then tried as a grid itself. Where a block stores its groups' scales as multiples of a unit, that
// unit is fixed first, so no error comes from rounding the scales afterwards.
#pragma once

#include "kernels/blocks/levels.hpp"

namespace tbq {

// A group's scale is its multiple of its block's unit, and likewise its offset.
struct TileScales {
  PerGroup unit;
  PerGroup offset_unit;
  PerGroup multiple;
  PerGroup offset_multiple;
};

// With an offset: by how many steps a group's least and greatest weights lie outside the levels.
// Without: the level on which its weight of greatest magnitude lies.
struct Trial {
  float first;
  float second = 0;
};

struct GridSearch {
  std::span<const Trial> trials;
  // A weight's error counts by its magnitude plus this much of its group's mean magnitude, since
  // models lean on their large weights. Importance says more, and so evens this out.
  float evenness = 1;

  // For blocks of several groups.
  float least_multiple = 0;
  float most_multiple = 0;
  Trial widest = {0};  // The grid of the widest group that the unit still allows.
};

struct GroupLayout {
  size_t group;
  size_t groups_in_block;
  Levels levels;
  bool has_offset = false;
};

// For at most a tile of finite weights within FP16's range. `importance` is null, or has a positive
// number for each weight. Units come out as FP16 values.
void fit_scales(std::span<const float> weights, const float* importance, const GroupLayout& layout,
                const GridSearch& search, TileScales& out);

}  // namespace tbq
