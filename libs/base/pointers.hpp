#pragma once

#include <ranges>
#include <vector>

namespace tbq {

// For putting large items into another order without moving them.
template <class Items>
auto pointers_to(Items&& items) {
  return items | std::views::transform([](auto& item) { return &item; }) |
         std::ranges::to<std::vector>();
}

}  // namespace tbq
