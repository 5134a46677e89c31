#include "engine/schedule.hpp"

#include <utility>

namespace tbq {

void Schedule::add_tensor(size_t index, const Tensor& tensor, uint32_t file,
                          const TrafficOf& traffic_of) {
  const size_t before = runs_.size();
  for (const Section section : {Section::Header, Section::Payload, Section::Masks}) {
    add({index, section}, tensor, file, traffic_of);
  }
  // Even a tensor without bytes has a checksum to finish.
  if (runs_.size() == before) runs_.push_back({{index}, file});
  runs_.back().whole.ends_tensor = true;
}

void Schedule::add(Step step, const Tensor& tensor, uint32_t file, const TrafficOf& traffic_of) {
  const Chunks chunks(tensor, step.section);
  step.end_chunk = chunks.count();
  if (!step.has_chunks()) return;
  const Traffic traffic = traffic_of(step.section, chunks.at(0));
  const uint64_t output = step.survey_pass ? 0 : traffic.output;
  const uint64_t cost = std::max({traffic.input, output * (kPieceInput / kPieceOutput), kKiB});
  runs_.push_back({step, file, cost, output, std::exchange(barrier_next_, false)});
  total_cost_ += cost * step.end_chunk;
}

void Schedule::fill(Piece& piece) {
  piece.file = runs_[next_].file;
  do {
    const Run& run = runs_[next_];
    const uint64_t room = (kPieceInput - piece.cost) / run.chunk_cost;
    if (room == 0 && !piece.steps.empty()) return;
    const uint64_t chunks =
        std::min(std::max<uint64_t>(room, 1), run.whole.end_chunk - next_chunk_);
    Step& step = piece.steps.emplace_back(run.whole);
    step.first_chunk = next_chunk_;
    step.end_chunk = next_chunk_ += chunks;
    piece.cost += chunks * run.chunk_cost;
    piece.most_output += chunks * run.chunk_output;
    if (next_chunk_ < run.whole.end_chunk) {
      step.ends_tensor = false;
      return;
    }
    ++next_;
    next_chunk_ = 0;
  } while (!is_done() && !at_barrier() && runs_[next_].file == piece.file &&
           piece.cost < kPieceInput);
}

}  // namespace tbq
