#include "engine/schedule.hpp"

#include <utility>

#include "engine/blocks.hpp"

namespace tbq {

void Schedule::add_tensor(size_t index, const Tensor& tensor, const TrafficOf& traffic_of) {
  const size_t before = runs_.size();
  for (const Stage stage : {Stage::Header, Stage::Values, Stage::Masks}) {
    add_stage(index, tensor, stage, traffic_of);
  }
  // Even a tensor without bytes has a checksum to finish.
  if (runs_.size() == before) {
    runs_.push_back({index, Stage::Values, tensor.values.file, 0, 1, 0, false, false});
  }
  runs_.back().ends_tensor = true;
}

void Schedule::add_stage(size_t index, const Tensor& tensor, Stage stage,
                         const TrafficOf& traffic_of) {
  const StageBlocks blocks(tensor, stage);
  if (blocks.count() == 0) return;
  const Traffic traffic = traffic_of(stage, blocks.at(0));
  const uint64_t cost =
      std::max({traffic.input, traffic.output * (kPieceInput / kPieceOutput), kKiB});
  runs_.push_back({index, stage, tensor.values.file, blocks.count(), cost, traffic.output,
                   std::exchange(barrier_next_, false), false});
  total_cost_ += cost * blocks.count();
}

void Schedule::fill(Piece& piece) {
  piece.file = runs_[next_].file;
  do {
    const Run& run = runs_[next_];
    const uint64_t room = (kPieceInput - piece.cost) / run.block_cost;
    if (room == 0 && !piece.steps.empty()) return;
    const uint64_t blocks = std::min(std::max<uint64_t>(room, 1), run.blocks - next_block_);
    Step& step = piece.steps.emplace_back();
    step.tensor = run.tensor;
    step.stage = run.stage;
    step.first_block = next_block_;
    step.end_block = next_block_ += blocks;
    piece.cost += blocks * run.block_cost;
    piece.most_output += blocks * run.block_output;
    if (next_block_ < run.blocks) return;
    step.ends_tensor = run.ends_tensor;
    ++next_;
    next_block_ = 0;
  } while (!is_done() && !at_barrier() && runs_[next_].file == piece.file &&
           piece.cost < kPieceInput);
}

}  // namespace tbq
