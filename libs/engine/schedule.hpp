// The tensor tasks: cuts a model's tensors, in order, into pieces of about equal cost.
#pragma once

#include <functional>

#include "engine/piece.hpp"

namespace tbq {

class Schedule {
 public:
  // What one chunk reads and writes, in bytes. The first chunk is the largest.
  struct Traffic {
    uint64_t input = 0;
    uint64_t output = 0;
  };
  using TrafficOf = std::function<Traffic(Section, const Chunk&)>;

  // Adds a tensor's header, weights and masks, which go to the output's file number `file`.
  void add_tensor(size_t index, const Tensor& tensor, uint32_t file, const TrafficOf& traffic_of);
  // Adds all the chunks of the section that `step` names.
  void add(Step step, const Tensor& tensor, uint32_t file, const TrafficOf& traffic_of);
  // What is added next needs the results of everything before it.
  void add_barrier() { barrier_next_ = true; }

  bool is_done() const { return next_ == runs_.size(); }
  bool at_barrier() const { return !is_done() && runs_[next_].after_barrier && next_chunk_ == 0; }
  void fill(Piece& piece);
  uint64_t total_cost() const { return total_cost_; }

 private:
  struct Run {
    Step whole;
    uint32_t file = 0;
    uint64_t chunk_cost = 1;
    uint64_t chunk_output = 0;
    bool after_barrier = false;
  };

  std::vector<Run> runs_;
  size_t next_ = 0;
  uint64_t next_chunk_ = 0;
  uint64_t total_cost_ = 0;
  bool barrier_next_ = false;
};

}  // namespace tbq
