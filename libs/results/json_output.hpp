// What all of the command's JSON has in common. See docs/json.md.
#pragma once

#include <nlohmann/json.hpp>

#include "jobs/events.hpp"

namespace tbq {

using OrderedJson = nlohmann::ordered_json;

inline constexpr int kJsonVersion = 1;

// Pure ASCII, so that no name can act on a terminal.
std::string json_line(const OrderedJson& value);
std::string json_document(const OrderedJson& value);

const char* status_name(Status status);
OrderedJson outcome_json(const Outcome& outcome);
OrderedJson summary_json(std::span<const Outcome> outcomes, double seconds);

}  // namespace tbq
