// Rotary position embeddings, in llama.cpp's keys and tensors.
#include "formats/checkpoint/rope.hpp"

#include <fmt/format.h>

#include "formats/gguf/translate/design.hpp"

namespace tbq::gguf {
namespace {

// llama.cpp divides each frequency by its entry in this tensor.
constexpr const char* kDivisorsName = "rope_freqs.weight";

void yarn(Design& design, const Config& rope) {
  const double factor = rope.real("factor");
  // llama.cpp multiplies by the plain gain itself.
  const double gain = yarn_gain(rope) / plain_yarn_gain(rope);
  rope.require(rope.real("beta_fast", 32) == 32, "beta_fast", "takes it to be 32");
  rope.require(rope.real("beta_slow", 1) == 1, "beta_slow", "takes it to be 1");
  rope.require(rope["truncate"] != false, "truncate", "always truncates");
  design.keys.add_text(design.key("rope.scaling.type"), "yarn");
  design.set_real("rope.scaling.factor", factor);
  design.set("rope.scaling.original_context_length",
             rope.count("original_max_position_embeddings"));
  if (gain != 1) design.set_real("rope.scaling.attn_factor", gain);
}

void longrope(Design& design, const Config& rope, uint64_t pairs) {
  design.constants["rope_factors_long.weight"] = rope.reals("long_factor", pairs);
  design.constants["rope_factors_short.weight"] = rope.reals("short_factor", pairs);
  const uint32_t original = rope.count("original_max_position_embeddings");
  design.set("rope.scaling.original_context_length", original);
  design
      .notes[fmt::format("llama.cpp picks the rope factors by its context size, not by the text's "
                         "length; with -c {} or less, short texts get transformers' results",
                         original)] = Severity::Info;
  design.set_real("rope.scaling.attn_factor", longrope_gain(rope));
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
  const Config rope = rope_parameters(design.config, has_two_kinds);
  if (has_two_kinds) design.set_real("rope.freq_base_swa", sliding_rope_theta(design.config));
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
    design.constants[kDivisorsName] = llama3_divisors(rope, size / 2);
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
