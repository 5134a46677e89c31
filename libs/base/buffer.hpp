#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <span>

#include "base/arithmetic.hpp"

namespace tbq {

// Reusable memory for plain data. It only grows, and is never cleared, so once warm it costs
// neither allocations nor page faults.
template <class T>
class Buffer {
 public:
  // Growing loses the contents.
  std::span<T> take(size_t count) {
    if (count > capacity_ || !memory_) {
      const size_t bytes = (count * sizeof(T) + kGranule) / kGranule * kGranule;
      capacity_ = 0;
      memory_.reset(static_cast<T*>(std::aligned_alloc(kCacheLine, bytes)));
      if (!memory_) throw std::bad_alloc();
      capacity_ = bytes / sizeof(T);
    }
    return {memory_.get(), count};
  }

 private:
  static constexpr size_t kCacheLine = 64;
  static constexpr size_t kGranule = 128 * kKiB;

  struct Free {
    void operator()(T* memory) const { std::free(memory); }
  };
  std::unique_ptr<T, Free> memory_;
  size_t capacity_ = 0;
};

}  // namespace tbq
