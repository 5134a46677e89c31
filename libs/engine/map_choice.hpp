#pragma once

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tbq {

// Whether a thread should map its next window or read it. Mapping loses where the kernel caches a
// file in small pages, which makes unmapping slow. It also loses while a file comes from the disk:
// a fault reads less far ahead than pread does, and the whole window waits for it.
class MapChoice {
 public:
  bool take_turn() {
    if (reads_left_ == 0) return true;
    --reads_left_;
    return false;
  }

  // One slow window may be chance, so the pause grows with each in a row.
  void note_window(uint64_t bytes, double mapping_seconds, double unmapping_seconds) {
    const double mebibytes = static_cast<double>(bytes) / kMiB;
    const bool slow = mapping_seconds > kSlowMapping * mebibytes ||
                      unmapping_seconds > kSlowUnmapping * mebibytes;
    reads_left_ = slow ? next_pause_ : 0;
    next_pause_ = slow ? std::min(2 * next_pause_ + 1, kLongestPause) : 0;
  }

 private:
  // Seconds per MiB at which both ways were measured to take about the same time.
  static constexpr double kSlowMapping = 120e-6;
  static constexpr double kSlowUnmapping = 30e-6;
  static constexpr unsigned kLongestPause = 63;

  unsigned reads_left_ = 0;
  unsigned next_pause_ = 0;
};

}  // namespace tbq
