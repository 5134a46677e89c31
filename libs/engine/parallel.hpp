// Plain parallel loops, for work that does not fit the flow graph.
#pragma once

#include <algorithm>
#include <functional>

#include "base/arithmetic.hpp"

namespace tbq {

// Runs `work` on the calling thread, with others standing by for its loops.
void with_threads(unsigned threads, const std::function<void()>& work);

// Only inside with_threads(), and never one inside another, so a body may use thread-local memory.
// Of several errors, that of the lowest index is thrown.
void in_parallel(size_t count, const std::function<void(size_t)>& body);

// Calls body(first, size) for parts of `step`. They do not depend on the number of threads.
template <class Body>
void in_parts(size_t count, size_t step, const Body& body) {
  in_parallel(ceil_div(count, step),
              [&](size_t part) { body(part * step, std::min(step, count - part * step)); });
}

}  // namespace tbq
