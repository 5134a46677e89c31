// Lets every long loop stop early, without a flag in each signature on the way to it.
#pragma once

#include <exception>
#include <functional>
#include <utility>

namespace tbq {

// Not an Error, so that no handler of bad input swallows it.
struct Cancelled : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

// While it lives, work on this thread stops once `is_wanted` says so.
class Cancellation {
 public:
  explicit Cancellation(std::function<bool()> is_wanted)
      : is_wanted_(std::move(is_wanted)), outer_(std::exchange(current_, this)) {}
  Cancellation(const Cancellation&) = delete;
  Cancellation& operator=(const Cancellation&) = delete;
  ~Cancellation() { current_ = outer_; }

  // This thread's test, for a thread that works on its behalf.
  static std::function<bool()> inherited() { return current_ ? current_->is_wanted_ : nullptr; }
  static bool is_wanted() { return current_ && current_->is_wanted_ && current_->is_wanted_(); }

 private:
  static inline thread_local const Cancellation* current_ = nullptr;
  std::function<bool()> is_wanted_;
  const Cancellation* outer_;
};

inline void throw_if_cancelled() {
  if (Cancellation::is_wanted()) throw Cancelled();
}

}  // namespace tbq
