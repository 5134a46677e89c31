// Rotary position embeddings, from each of transformers' spellings.
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "formats/gguf/translate/design.hpp"

namespace tbq::gguf {
namespace {

// llama.cpp divides each frequency by its entry in this tensor.
constexpr const char* kDivisorsName = "rope_freqs.weight";

void fill_in(Json& parameters, const char* key, const Json& value) {
  if (member(parameters, key).is_null()) parameters[key] = value;
}

// Older configs keep these beside the other settings, and the scaling apart.
Config parameters_of(const Config& config, bool has_two_kinds) {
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
  constexpr const char* kOriginal = "original_max_position_embeddings";
  if (config.has(kOriginal)) all[kOriginal] = config[kOriginal];
  fill_in(all, kOriginal, config["max_position_embeddings"]);
  fill_in(all, "factor",
          all["rope_type"] == "proportional"
              ? 1
              : config.real("max_position_embeddings") / config.with(all).real(kOriginal));
  return config.with(std::move(all));
}

void describe_sliding_layers(Design& design) {
  const Config rope =
      design.config.with(member(design.config["rope_parameters"], "sliding_attention"));
  rope.require(!rope.has("rope_type") || rope["rope_type"] == "default", "rope_type",
               "does not scale the sliding layers");
  design.set_real("rope.freq_base_swa",
                  rope.real("rope_theta", design.config.real("rope_local_base_freq", 1e4)));
}

void yarn(Design& design, const Config& rope) {
  const double factor = rope.real("factor");
  rope.require(factor >= 1, "factor", "only lengthens the context");
  rope.require(rope.real("beta_fast", 32) == 32, "beta_fast", "takes it to be 32");
  rope.require(rope.real("beta_slow", 1) == 1, "beta_slow", "takes it to be 1");
  rope.require(rope["truncate"] != false, "truncate", "always truncates");
  design.keys.add_text(design.key("rope.scaling.type"), "yarn");
  design.set_real("rope.scaling.factor", factor);
  design.set("rope.scaling.original_context_length",
             rope.count("original_max_position_embeddings"));
  // llama.cpp multiplies by gain(1) itself.
  const auto gain = [&](double strength) { return 1 + 0.1 * strength * std::log(factor); };
  const double own = rope.real("mscale", 0);
  const double all = rope.real("mscale_all_dim", 0);
  const double wanted =
      rope.real("attention_factor", own > 0 && all > 0 ? gain(own) / gain(all) : gain(1));
  if (wanted != gain(1)) design.set_real("rope.scaling.attn_factor", wanted / gain(1));
}

void llama3(Design& design, const Config& rope, uint64_t pairs) {
  const double low = rope.real("low_freq_factor");
  const double high = rope.real("high_freq_factor");
  for (uint64_t pair = 0; pair < pairs; ++pair) {
    const double wavelength =
        2 * std::numbers::pi * std::pow(rope.real("rope_theta"), ratio(pair, pairs));
    const double turns = rope.real("original_max_position_embeddings") / wavelength;
    const double kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    design.constants[kDivisorsName].push_back(
        static_cast<float>(1 / (kept + (1 - kept) / rope.real("factor"))));
  }
}

void longrope(Design& design, const Config& rope, uint64_t pairs) {
  design.constants["rope_factors_long.weight"] = rope.reals("long_factor", pairs);
  design.constants["rope_factors_short.weight"] = rope.reals("short_factor", pairs);
  const uint32_t original = rope.count("original_max_position_embeddings");
  const double factor = rope.real("factor");
  design.set("rope.scaling.original_context_length", original);
  design
      .notes[fmt::format("llama.cpp picks the rope factors by its context size, not by the text's "
                         "length; with -c {} or less, short texts get transformers' results",
                         original)] = Severity::Info;
  design.set_real(
      "rope.scaling.attn_factor",
      rope.real("attention_factor",
                factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(original))));
}

// The pairs that do not turn get a frequency of next to nothing.
void proportional(Design& design, const Config& rope, uint64_t pairs, double share) {
  std::vector<float>& divisors = design.constants[kDivisorsName];
  divisors.assign(static_cast<size_t>(share * static_cast<double>(pairs)),
                  static_cast<float>(rope.real("factor")));
  divisors.resize(pairs, 1e30F);
}

}  // namespace

void describe_rope(Design& design, uint64_t head_size) {
  const bool has_two_kinds = design.is("gemma3") || design.is("gemma4");
  const Config rope = parameters_of(design.config, has_two_kinds);
  if (has_two_kinds) describe_sliding_layers(design);
  design.set_real("rope.freq_base", rope.real("rope_theta"));

  const double share = rope.real("partial_rotary_factor", 1);
  const bool turns_part = design.is("phi3") || design.is("qwen35");
  rope.require(share == 1 || (share < 1 && (turns_part || design.is("gemma4"))),
               "partial_rotary_factor", "turns the whole head in this architecture");
  const uint64_t size =
      turns_part ? static_cast<uint64_t>(share * static_cast<double>(head_size)) : head_size;
  rope.require(size > 0 && size % 2 == 0, "partial_rotary_factor", "turns whole pairs");
  design.set("rope.dimension_count", size);

  const Json& type = rope["rope_type"];
  if (design.is("gemma4")) {
    rope.require(type == "proportional", "rope_type",
                 "has only \"proportional\" for this architecture");
    proportional(design, rope, size / 2, share);
  } else if (design.is("phi3") && (type == "longrope" || type == "su" || type == "yarn")) {
    longrope(design, rope, size / 2);
  } else if (design.is("llama") && type == "llama3") {
    llama3(design, rope, size / 2);
  } else if (type == "yarn" && !has_two_kinds) {
    yarn(design, rope);
  } else if (type == "linear") {
    design.keys.add_text(design.key("rope.scaling.type"), "linear");
    design.set_real("rope.scaling.factor", rope.real("factor"));
  } else {
    // "dynamic" changes nothing within the context's length.
    rope.require(type == "default" || type == "dynamic", "rope_type",
                 "has no such scaling for this architecture");
  }
}

}  // namespace tbq::gguf
