#include "results/json_output.hpp"

#include <array>

namespace tbq {
namespace {

// In the order of Status.
constexpr std::array kStatusNames = {"converted", "up_to_date", "skipped",
                                     "failed",    "not_run",    "verified"};

void add_totals(OrderedJson& object, const Totals& totals, double seconds) {
  object["input_bytes"] = totals.input_bytes;
  object["output_bytes"] = totals.output_bytes;
  object["tensors_converted"] = totals.converted_tensors;
  object["tensors_kept"] = totals.kept_tensors;
  object["bits_per_weight"] = totals.bits_per_weight();
  object["seconds"] = seconds;
}

std::string dump(const OrderedJson& value, int indent) {
  return value.dump(indent, ' ', true, OrderedJson::error_handler_t::replace) + '\n';
}

}  // namespace

std::string json_line(const OrderedJson& value) { return dump(value, -1); }
std::string json_document(const OrderedJson& value) { return dump(value, 2); }

const char* status_name(Status status) { return kStatusNames[static_cast<size_t>(status)]; }

OrderedJson outcome_json(const Outcome& outcome) {
  OrderedJson object = {{"model", outcome.request.name},
                        {"output", outcome.request.output.native()},
                        {"status", status_name(outcome.status)},
                        {"message", outcome.message()}};
  add_totals(object, outcome.totals, outcome.seconds);
  return object;
}

OrderedJson summary_json(std::span<const Outcome> outcomes, double seconds) {
  OrderedJson object = {{"models", outcomes.size()}};
  for (size_t status = 0; status < kStatusNames.size(); ++status) {
    object[kStatusNames[status]] =
        std::ranges::count(outcomes, static_cast<Status>(status), &Outcome::status);
  }
  add_totals(object, converted_totals(outcomes), seconds);
  return object;
}

}  // namespace tbq
