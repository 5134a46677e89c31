#include "calibrate/forward/rope.hpp"

#include <numbers>

#include "formats/checkpoint/rope.hpp"

namespace tbq {
namespace {

using checkpoint::Config;

constexpr const char* kOriginal = "original_max_position_embeddings";

std::vector<float> frequencies(double theta, std::vector<float> divisors) {
  for (size_t pair = 0; pair < divisors.size(); ++pair) {
    divisors[pair] =
        static_cast<float>(std::pow(theta, -ratio(pair, divisors.size())) / divisors[pair]);
  }
  return divisors;
}

// Pairs that turn often within the original context stay, slow ones are stretched.
std::vector<float> yarn_divisors(const Config& rope, size_t pairs) {
  const auto pair_that_turns = [&](double times) {
    return static_cast<double>(pairs) *
           std::log(rope.real(kOriginal) / (2 * std::numbers::pi * times)) /
           std::log(rope.real("rope_theta"));
  };
  double fast = pair_that_turns(rope.real("beta_fast", 32));
  double slow = pair_that_turns(rope.real("beta_slow", 1));
  if (rope["truncate"] != false) {
    fast = std::floor(fast);
    slow = std::ceil(slow);
  }
  fast = std::max(fast, 0.0);
  slow = std::min(slow, static_cast<double>(2 * pairs - 1));
  std::vector<float> divisors(pairs);
  for (size_t pair = 0; pair < pairs; ++pair) {
    const double stretched = std::clamp(
        (static_cast<double>(pair) - fast) / (slow == fast ? 1e-3 : slow - fast), 0.0, 1.0);
    divisors[pair] = static_cast<float>(1 / (1 - stretched + stretched / rope.real("factor")));
  }
  return divisors;
}

}  // namespace

void read_ropes(Decoder& decoder, const Config& config, std::string_view model_type) {
  const bool has_two_kinds = model_type == "gemma3_text";
  const bool is_phi = model_type == "phi3";
  const Config rope = rope_parameters(config, has_two_kinds);
  const double share = rope.real("partial_rotary_factor", 1);
  rope.require(share == 1 || (share < 1 && is_phi), "partial_rotary_factor",
               "turns the whole head in this architecture");
  const auto size = static_cast<size_t>(share * static_cast<double>(decoder.head_size));
  rope.require(size > 0 && size % 2 == 0, "partial_rotary_factor", "turns whole pairs");

  const size_t pairs = size / 2;
  const Json& type = rope["rope_type"];
  std::vector<float> divisors(pairs, 1);
  double gain = 1;
  if (type == "longrope" || (is_phi && (type == "su" || type == "yarn"))) {
    divisors = rope.reals("short_factor", pairs);
    gain = longrope_gain(rope);
    decoder.longest_sequence =
        std::clamp<size_t>(rope.count(kOriginal), 2, decoder.longest_sequence);
  } else if (type == "llama3") {
    divisors = llama3_divisors(rope, pairs);
  } else if (type == "yarn") {
    gain = yarn_gain(rope);
    divisors = yarn_divisors(rope, pairs);
  } else if (type == "linear") {
    divisors.assign(pairs, static_cast<float>(rope.real("factor")));
  } else {
    // "dynamic" changes nothing within the context's length.
    rope.require(type == "default" || type == "dynamic", "rope_type", "has no such scaling");
  }
  decoder.ropes = {{frequencies(rope.real("rope_theta"), divisors), static_cast<float>(gain)}};
  if (!has_two_kinds) return;
  decoder.ropes.push_back({frequencies(sliding_rope_theta(config), std::vector<float>(pairs, 1))});
}

}  // namespace tbq
