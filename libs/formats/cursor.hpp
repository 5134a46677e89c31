// Reads a binary index from the start of a file, whose length shows only on the way.
#pragma once

#include <algorithm>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "io/input_file.hpp"

namespace tbq {

class Cursor {
 public:
  Cursor(const InputFile& file, uint64_t limit) : file_(file), limit_(limit) {}

  uint64_t position() const { return position_; }
  uint64_t left() const { return file_.size() - position_; }

  // The result lasts until the next call.
  std::string_view take(uint64_t size) {
    if (size > left()) fail_damaged(file_.path(), "truncated: it is cut off in its header");
    if (position_ + size > limit_) {
      fail(file_.path(), "its header is past the limit of " + human_size(limit_),
           "copy or download it again if it is damaged");
    }
    if (position_ + size > start_ + buffer_.size()) {
      throw_if_cancelled();
      start_ = position_;
      buffer_ = file_.read_text(start_, std::min(std::max(size, kReadAhead), left()));
    }
    position_ += size;
    return std::string_view(buffer_).substr(position_ - size - start_, size);
  }

  template <class T>
  T number() {
    return load<T>(take(sizeof(T)).data());
  }

 private:
  static constexpr uint64_t kReadAhead = 65536;

  const InputFile& file_;
  uint64_t limit_;
  uint64_t position_ = 0;
  uint64_t start_ = 0;  // Of the buffer.
  std::string buffer_;
};

}  // namespace tbq
