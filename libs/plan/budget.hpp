// Takes one option from each list, for the least total loss within a number of bytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tbq {

struct Option {
  uint64_t bytes = 0;
  double loss = 0;
};

// Each list rises in bytes, and the first options together must fit. More than `slack` bytes stay
// unused only if no list's next option fits.
std::vector<size_t> choose_within(std::span<const std::vector<Option>> lists, uint64_t budget,
                                  uint64_t slack);

}  // namespace tbq
