#pragma once

#include "jobs/events.hpp"

namespace tbq {

struct Share {
  uint64_t index = 0;
  uint64_t count = 1;

  // "I/N". Throws a usage error.
  static Share parse(std::string_view text);
};

// This share's models, in their order. They depend on the sources' names and sizes alone.
std::vector<Request> share_of(std::span<const Request> requests, Share share);

}  // namespace tbq
