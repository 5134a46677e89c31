#pragma once

#include "engine/schedule.hpp"

namespace tbq {

// One model's work, as the flow graph sees it. Any call may throw, which fails this job alone.
class Job {
 public:
  virtual ~Job() = default;

  Schedule schedule;
  // Runs after the last piece has been collected.
  std::function<void()> finish = [] {};

  // Runs on any number of threads at once.
  virtual void work(Piece& piece, Workspace& workspace) const = 0;
  // Gets one piece at a time, in the schedule's order.
  virtual void collect(const Piece& piece) = 0;
};

// A job whose workers hand the collector a Result with each piece.
template <class Result>
class JobWith : public Job {
 private:
  virtual Result result_of(Piece& piece, Workspace& workspace) const = 0;
  virtual void take(const Piece& piece, const Result& result) = 0;

  void work(Piece& piece, Workspace& workspace) const final {
    piece.result = result_of(piece, workspace);
  }
  void collect(const Piece& piece) final {
    take(piece, std::any_cast<const Result&>(piece.result));
  }
};

}  // namespace tbq
