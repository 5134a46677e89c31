// What travels through the flow graph.
#pragma once

#include <any>
#include <exception>

#include "engine/map_choice.hpp"
#include "model/chunks.hpp"

namespace tbq {

// A piece takes chunks until it reaches either limit. Smaller writes cost more per byte.
inline constexpr uint64_t kPieceInput = 4 * kMiB;
inline constexpr uint64_t kPieceOutput = 1 * kMiB;

// Consecutive chunks of one tensor.
struct Step {
  size_t tensor = 0;
  Section section = Section::Payload;
  std::optional<unsigned> survey_pass;  // For a reading that comes before the real one.
  uint64_t first_chunk = 0;
  uint64_t end_chunk = 0;
  bool ends_tensor = false;

  bool has_chunks() const { return first_chunk < end_chunk; }
  Chunk whole(const Tensor& of) const { return Chunks(of, section).joined(first_chunk, end_chunk); }

  template <class Visit>
  void for_each_chunk(const Tensor& of, const Visit& visit) const {
    const Chunks chunks(of, section);
    for (uint64_t index = first_chunk; index < end_chunk; ++index) visit(chunks.at(index));
  }
};

// One task's share of a model: part of a large tensor, or many small ones.
class Piece {
 public:
  struct Write {
    uint64_t offset;
    MutableBytes bytes;
  };

  // Set by the schedule.
  std::vector<Step> steps;
  uint32_t file = 0;  // Of the output.
  uint64_t cost = 0;
  uint64_t most_output = 0;

  // Set by the worker.
  std::vector<Write> writes;
  std::any result;
  std::exception_ptr error;

  // Room for bytes that go to `where` in the output. Neighbours become one write.
  MutableBytes output(const Extent& where);
  // Keeps the memory.
  void clear();

 private:
  Buffer<uint8_t> buffer_;
  size_t used_ = 0;
};

// One thread's scratch memory and clocks. A job must not start a parallel loop in the same arena,
// since a thread that waits there may take up another piece.
struct alignas(64) Workspace {
  Buffer<uint8_t> source_bytes;
  Buffer<uint8_t> stored_values;
  Buffer<uint8_t> stored_scales;
  Buffer<float> weights;
  Scratch codec;
  bool may_map = false;
  MapChoice map_choice;

  double reading = 0;
  double working = 0;  // With reading.
  double writing = 0;
  double opening = 0;
};

}  // namespace tbq
