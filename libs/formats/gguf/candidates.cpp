#include "formats/gguf/candidates.hpp"

#include <algorithm>

#include "formats/gguf/presets.hpp"
#include "formats/gguf/types.hpp"

namespace tbq::gguf {
namespace {

// For each size, the type that loses least. Those with short blocks have their inputs rounded in
// short blocks too, which pays where importance shows that a few inputs are far above the rest.
std::vector<std::string_view> types_for(uint64_t columns, bool has_importance) {
  if (columns % 256 == 0 && has_importance) {
    return {"q2_k", "q3_k", "iq4_xs", "iq4_nl", "q4_k", "q4_1",
            "q5_0", "q5_k", "q5_1",   "q6_k",   "q8_0"};
  }
  if (columns % 256 == 0) return {"q2_k", "q3_k", "iq4_xs", "q4_k", "q5_k", "q6_k", "q8_0"};
  if (columns % 32 == 0) return {"iq4_nl", "q4_1", "q5_0", "q5_1", "q8_0"};
  return {"fp16"};
}

// Nats of divergence for each unit of relative squared error, were a role to have that error in
// every layer. Measured on SmolLM2-135M; importance already tells some of it.
struct Sensitivity {
  std::string_view name_part;
  double plain;
  double with_importance;
  double in_first_tenth = 1;  // Factors, for the layers at either end.
  double in_last_tenth = 1;
};

// The first that matches counts.
constexpr Sensitivity kSensitivities[] = {{"attn_qkv", 8.4, 3.5},
                                          {"attn_q", 1.35, 0.66},
                                          {"attn_k.", 1.35, 1},
                                          {"attn_v.", 5.7, 1.8},
                                          {"attn_output", 1.2, 1.1, 3},
                                          {"ffn_gate_up", 5.6, 5.1, 1.7, 3.2},
                                          {"ffn_gate", 2.3, 2.55, 1.4, 2.1},
                                          {"ffn_up", 3.3, 2.55, 1.9, 4.4},
                                          {"ffn_down", 4.5, 2.85, 2.8, 5.3},
                                          {"", 4, 3}};
constexpr double kOfHead = 8;
constexpr double kOfEmbedding = 0.4;

double sensitivity_of(std::string_view name, uint64_t layers, bool has_head, bool has_importance) {
  if (name == "token_embd.weight") return kOfEmbedding + (has_head ? 0 : kOfHead);
  if (name == "output.weight") return kOfHead;
  const std::optional<uint64_t> layer = layer_of(name);
  if (!layer) return kOfEmbedding;
  const Sensitivity& role = *std::ranges::find_if(
      kSensitivities, [&](const Sensitivity& known) { return name.contains(known.name_part); });
  const double depth = ratio(2 * *layer + 1, 2 * layers);
  const double factor = depth < 0.1 ? role.in_first_tenth : depth > 0.9 ? role.in_last_tenth : 1;
  return factor * ratio(has_importance ? role.with_importance : role.plain, layers);
}

}  // namespace

void offer_candidates(std::span<PlannedTensor* const> open, const Plan& plan) {
  uint64_t layers = 1;
  bool has_head = false;
  const bool has_importance =
      !plan.recipe->imatrix.empty() || !plan.recipe->calibration_tokens.empty();
  for (const PlannedTensor& planned : plan.tensors) {
    layers = std::max(layers, layer_of(planned.tensor.name).value_or(0) + 1);
    has_head |= planned.tensor.name == "output.weight";
  }
  for (PlannedTensor* planned : open) {
    for (const std::string_view name : types_for(planned->tensor.columns, has_importance)) {
      const TensorType& type = *type_named(name);
      planned->candidates.push_back({type.codec, type.block_weights});
    }
    planned->tensor.store_with(planned->candidates.front().codec);
    planned->sensitivity = sensitivity_of(planned->tensor.name, layers, has_head, has_importance);
  }
}

}  // namespace tbq::gguf
