// Who besides its owner may use an output: nobody who may not use its source.
#pragma once

#include <sys/types.h>

#include "io/stamp.hpp"

namespace tbq {

class Access {
 public:
  void limit_to(const Stamp& source) {
    mode_t allowed = source.mode & 0066;
    // The files of a folder are closed to whoever cannot enter it.
    if (source.is_folder) allowed &= (source.mode & 0011) * 6;
    bits_ &= allowed;
    keep_for_group(group_.value_or(source.group) == source.group);
    group_ = source.group;
  }

  // For an output that belongs to `group`. Returns whether that takes something away.
  bool limit_to_group(uint64_t group) {
    const mode_t before = bits_;
    keep_for_group(group_.value_or(group) == group);
    group_ = group;
    return bits_ != before;
  }

  // Before the umask.
  mode_t file_mode() const { return 0600 | bits_; }
  mode_t folder_mode() const { return 0700 | bits_ | (bits_ & 0044) >> 2; }

 private:
  // Under another group, the members of the source's count as others.
  void keep_for_group(bool is_same) {
    if (!is_same) bits_ &= bits_ >> 3;
  }

  mode_t bits_ = 0066;
  std::optional<uint64_t> group_;
};

}  // namespace tbq
