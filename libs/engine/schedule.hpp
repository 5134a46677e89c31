// The tensor tasks: cuts a model's tensors, in order, into pieces of about equal cost.
#pragma once

#include <functional>

#include "engine/piece.hpp"

namespace tbq {

class Schedule {
 public:
  // What one block reads and writes, in bytes. The first block is the largest.
  struct Traffic {
    uint64_t input = 0;
    uint64_t output = 0;
  };
  using TrafficOf = std::function<Traffic(Stage, const Block&)>;

  // Adds a tensor's header, values and masks. It must outlive the schedule.
  void add_tensor(size_t index, const Tensor& tensor, const TrafficOf& traffic_of);
  void add_stage(size_t index, const Tensor& tensor, Stage stage, const TrafficOf& traffic_of);
  // What is added next needs the results of everything before it.
  void add_barrier() { barrier_next_ = true; }

  bool is_done() const { return next_ == runs_.size(); }
  bool at_barrier() const { return !is_done() && runs_[next_].after_barrier && next_block_ == 0; }
  void fill(Piece& piece);
  uint64_t total_cost() const { return total_cost_; }

 private:
  struct Run {
    size_t tensor;
    Stage stage;
    uint32_t file;
    uint64_t blocks;
    uint64_t block_cost;
    uint64_t block_output;
    bool after_barrier;
    bool ends_tensor;
  };

  std::vector<Run> runs_;
  size_t next_ = 0;
  uint64_t next_block_ = 0;
  uint64_t total_cost_ = 0;
  bool barrier_next_ = false;
};

}  // namespace tbq
