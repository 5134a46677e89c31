#include "formats/checkpoint/rope.hpp"

#include <cmath>
#include <numbers>

namespace tbq::checkpoint {
namespace {

constexpr const char* kOriginal = "original_max_position_embeddings";

void fill_in(Json& parameters, const char* key, const Json& value) {
  if (member(parameters, key).is_null()) parameters[key] = value;
}

}  // namespace

// Older configs keep these beside the other settings, and the scaling apart.
Config rope_parameters(const Config& config, bool has_two_kinds) {
  Json all = has_two_kinds ? member(config["rope_parameters"], "full_attention")
                           : config["rope_parameters"];
  if (!all.is_null() && !all.is_object()) config.fail_value("rope_parameters", "an object");
  if (const Json& scaling = config["rope_scaling"]; !scaling.empty()) {
    if (!scaling.is_object()) config.fail_value("rope_scaling", "an object");
    if (!has_two_kinds) all.clear();
    all.update(scaling);
  }
  fill_in(all, "rope_type", Json(member(all, "type")));
  fill_in(all, "rope_type", "default");
  fill_in(all, "rope_theta", config["rope_theta"]);
  fill_in(all, "partial_rotary_factor", config["partial_rotary_factor"]);
  if (config.has(kOriginal)) all[kOriginal] = config[kOriginal];
  fill_in(all, kOriginal, config["max_position_embeddings"]);
  fill_in(all, "factor",
          all["rope_type"] == "proportional"
              ? 1
              : config.real("max_position_embeddings") / config.with(all).real(kOriginal));
  return config.with(std::move(all));
}

double sliding_rope_theta(const Config& config) {
  const Config rope = config.with(member(config["rope_parameters"], "sliding_attention"));
  rope.require(!rope.has("rope_type") || rope["rope_type"] == "default", "rope_type",
               "does not scale the sliding layers");
  return rope.real("rope_theta", config.real("rope_local_base_freq", 1e4));
}

std::vector<float> llama3_divisors(const Config& rope, uint64_t pairs) {
  const double low = rope.real("low_freq_factor");
  const double high = rope.real("high_freq_factor");
  std::vector<float> divisors;
  for (uint64_t pair = 0; pair < pairs; ++pair) {
    const double wavelength =
        2 * std::numbers::pi * std::pow(rope.real("rope_theta"), ratio(pair, pairs));
    const double turns = rope.real(kOriginal) / wavelength;
    const double kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / rope.real("factor"))));
  }
  return divisors;
}

double plain_yarn_gain(const Config& rope, double strength) {
  return 1 + 0.1 * strength * std::log(rope.real("factor"));
}

double yarn_gain(const Config& rope) {
  rope.require(rope.real("factor") >= 1, "factor", "only lengthens the context");
  const double own = rope.real("mscale", 0);
  const double all = rope.real("mscale_all_dim", 0);
  return rope.real("attention_factor", own > 0 && all > 0
                                           ? plain_yarn_gain(rope, own) / plain_yarn_gain(rope, all)
                                           : plain_yarn_gain(rope));
}

double longrope_gain(const Config& rope) {
  const double factor = rope.real("factor");
  return rope.real(
      "attention_factor",
      factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(rope.count(kOriginal))));
}

}  // namespace tbq::checkpoint
