#pragma once

#include "engine/events.hpp"

namespace tbq {

struct Shard {
  uint64_t index = 0;
  uint64_t count = 1;

  // "I/N". Throws a usage error.
  static Shard parse(std::string_view text);
};

// This shard's models, in their order. The share depends on the sources' names and sizes alone.
std::vector<Request> share_of(std::span<const Request> requests, Shard shard);

}  // namespace tbq
