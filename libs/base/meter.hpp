// How far a long piece of work has come.
#pragma once

#include <algorithm>
#include <functional>
#include <string_view>

#include "base/arithmetic.hpp"

namespace tbq {

struct Phase {
  std::string_view name;
  size_t layer = 0;  // From 1, or 0 outside the layers.
  size_t layers = 0;
};

class Meter {
 public:
  using Report = std::function<void(const Phase&, double share_done)>;

  Meter(double total_work, Report report) : total_(total_work), report_(std::move(report)) {}

  void begin(const Phase& phase) {
    phase_ = phase;
    add(0);
  }
  void add(double work) { report_(phase_, std::min(ratio(done_ += work, total_), 1.0)); }

 private:
  double total_;
  Report report_;
  Phase phase_;
  double done_ = 0;
};

}  // namespace tbq
