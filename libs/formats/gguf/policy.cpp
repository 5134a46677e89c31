#include "formats/gguf/policy.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "formats/gguf/candidates.hpp"
#include "formats/gguf/importance.hpp"
#include "formats/gguf/presets.hpp"
#include "formats/gguf/types.hpp"

namespace tbq::gguf {
namespace {

std::string_view why_llama_needs_it_plain(const Tensor& tensor) {
  // It adds or convolves these instead of multiplying by them, or they are tiny and sensitive.
  static const RE2 kSpecial(
      R"(^(position_embd|token_types)\.weight$|altup|laurel|per_layer_model_proj|ssm_conv1d)"
      R"(|(shortconv\.conv|attn_rel_b|conv2d_spatial|engram_gate|indexer\.[kq]_proj)\.weight|conv_dw)"
      R"(|\.(position_embd|rel_pos|patch_embd|patch_merger)|sam\.(pos_embd|neck\.|net_)|^a\.conv1d\.)"
      R"(|time_mix_(first|[wva][012]|g[12]|decay_w[12]|lerp_fused)\.weight)",
      RE2::Latin1);
  if (tensor.rows() < 2) return "not a matrix";
  if (!tensor.codec->is_float()) return "not floating-point";
  if (!tensor.name.ends_with("weight")) return "not a weight";
  if (tensor.name.contains("_norm.weight")) return "norm";
  if (tensor.name.contains("ffn_gate_inp.weight")) return "expert router";
  return RE2::PartialMatch(tensor.name, kSpecial) ? "llama.cpp needs it as it is" : "";
}

class GgufPolicy final : public Policy {
 public:
  GgufPolicy(Metadata settings, const fs::path& source, const Recipe& recipe)
      : settings_(std::move(settings)), source_(source), recipe_(recipe) {}

  std::string_view why_it_must_stay(const Tensor& tensor) const override {
    return why_llama_needs_it_plain(tensor);
  }

  void choose_codecs(std::span<const Wish> wishes, Plan& plan) const override {
    const Preset& preset = preset_named(recipe_.max_size ? "f32" : plan.recipe->dtype);
    // Rules do not take their tensors out of the mix, so they move no other tensor's type.
    const std::vector<std::string_view> mixed =
        mix(preset, settings_, plan,
            [](const Tensor& tensor) { return why_llama_needs_it_plain(tensor).empty(); });
    size_t misfits = 0;
    std::vector<PlannedTensor*> open;
    for (const auto& [planned, settings, by_rule] : wishes) {
      if (recipe_.max_size && !by_rule) {
        open.push_back(planned);
        continue;
      }
      std::string_view name = mixed[static_cast<size_t>(planned - plan.tensors.data())];
      if (recipe_.pure) name = preset.base;
      if (by_rule) name = *settings.dtype;
      const TensorType* type = type_named(name);
      if (type == nullptr) {
        fail(source_, "the " + planned->reason + " names a preset, not a type",
             fmt::format("give a type, such as {}", preset_named(name).base));
      }
      if (!by_rule) planned->reason = name == preset.base ? "weight matrix" : "the preset's mix";
      if (planned->tensor.columns % type->block_weights != 0) {
        planned->reason += fmt::format("; its rows do not fit {}", name);
        ++misfits;
      }
      while (planned->tensor.columns % type->block_weights != 0) type = type_named(type->fallback);
      planned->tensor.store_with(type->codec);
    }
    offer_candidates(open, plan);
    if (misfits > 0) {
      plan
          .notes[fmt::format("the rows of {} are not whole blocks of their type, so they take a "
                             "larger one; --dry-run shows which",
                             counted(misfits, "tensor"))] = Severity::Info;
    }
    if (recipe_.importance) attach_importance(*recipe_.importance, source_, plan);
  }

 private:
  Metadata settings_;
  const fs::path& source_;
  const Recipe& recipe_;
};

}  // namespace

std::unique_ptr<Policy> policy(Metadata settings, const fs::path& source, const Recipe& recipe) {
  return std::make_unique<GgufPolicy>(std::move(settings), source, recipe);
}

}  // namespace tbq::gguf
