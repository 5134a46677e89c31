#include "engine/parallel.hpp"

#include <atomic>
#include <mutex>

#include "engine/crew.hpp"

namespace tbq {

void with_threads(unsigned threads, const std::function<void()>& work) { Crew(threads).run(work); }

// Indexes are taken in order, so a loop that puts its longest parts first ends evenly.
void in_parallel(size_t count, const std::function<void(size_t)>& body) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr error;
  size_t failed = count;
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        throw_if_cancelled();
        body(index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index < failed) error = std::current_exception();
        failed = std::min(failed, index);
      }
    }
  };
  const auto threads = static_cast<size_t>(tbb::this_task_arena::max_concurrency());
  tbb::task_group helpers;
  for (size_t thread = 1; thread < std::min(threads, count); ++thread) helpers.run(take_turns);
  helpers.run_and_wait(take_turns);
  if (error) std::rethrow_exception(error);
}

}  // namespace tbq
