// The threads that run the graph. oneTBB ends the process when it cannot start one of its own, so
// it gets none: these join its arena from outside, as many as the host allows.
#pragma once

#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <list>
#include <thread>

#include "base/cancel.hpp"

namespace tbq {

class Crew {
 public:
  // The calling thread is one of the `threads`.
  explicit Crew(unsigned threads) : arena_(static_cast<int>(threads), threads) {
    arena_.initialize();
    try {
      while (members_.size() + 1 < threads) members_.emplace_back(arena_);
    } catch (const std::system_error&) {
      return;
    }
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() {
    for (Member& member : members_) member.shift = {};
  }

  unsigned size() const { return static_cast<unsigned>(members_.size()) + 1; }

  template <class Work>
  auto run(const Work& work) {
    return arena_.execute(work);
  }

 private:
  // A thread that waits for a task group runs the arena's tasks meanwhile. This group's one task
  // never starts, so the wait lasts until its handle goes.
  struct Member {
    explicit Member(tbb::task_arena& arena)
        : shift(arena.execute([this] { return group.defer([] {}); })),
          thread([this, &arena, is_cancelled = Cancellation::inherited()] {
            try {
              const Cancellation cancellation(is_cancelled);
              arena.execute([this] { group.wait(); });
            } catch (const std::bad_alloc&) {
              return;  // The others do its share.
            }
          }) {}

    tbb::task_group group;
    tbb::task_handle shift;
    std::jthread thread;
  };

  tbb::task_arena arena_;
  std::list<Member> members_;
};

}  // namespace tbq
