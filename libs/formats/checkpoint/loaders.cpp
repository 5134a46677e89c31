#include "formats/checkpoint/loaders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.hpp"
#include "codecs/minifloats/minifloats.hpp"
#include "formats/checkpoint/quantization_config.hpp"

namespace tbq::checkpoint {
namespace {

class Review {
 public:
  Review(const Folder& model, Plan& plan)
      : model_(model),
        family_(model.packed_architecture()),
        plan_(plan),
        notes_(plan.notes),
        schemes_(schemes_of(plan)) {}

  void run() {
    uint64_t divisor = 0;  // Of the rows that two GPUs split between them.
    bool splits = true;
    for (size_t index = 0; index < schemes_.size(); ++index) {
      const Tensor& tensor = plan_.tensors[index].tensor;
      const Place place = family_.locate(tensor.name);
      if (!place.is_linear_weight()) continue;
      if (place.expert) review_expert(index);
      // Only FP8 keeps that name.
      if (family_.model_type == "modernbert" && schemes_[index].bits != 0 &&
          (!schemes_[index].is_float() || schemes_[index].bits != 8)) {
        fail(model_.path, "ModernBERT's code reads its layers' .weight, which packing removes",
             "use --dtype fp8", Cause::Unsupported);
      }
      const uint64_t group = schemes_[index].group_size;
      const Role role = place.module->role;
      if (group == 0 || (role != Role::AttentionOutput && role != Role::Down)) continue;
      divisor = std::gcd(divisor, tensor.columns);
      splits &= tensor.columns % (2 * group) == 0;
    }
    if (!splits) note_splitting(divisor);
    review_fused_layers();
    review_schemes();
    if (has_ragged_blocks(plan_)) {
      notes_
          ["some rows are not whole blocks of 128, so only the weights are FP8; --dtype fp8 "
           "fits every model"] = Severity::Warning;
    }
  }

 private:
  // transformers decodes all routed experts by one scheme, and some schemes wrongly.
  void review_expert(size_t index) {
    const Scheme& scheme = schemes_[index];
    const auto refuse = [&](std::string_view why, std::string_view way_out) {
      fail(model_.path,
           fmt::format("transformers would misread the expert {}: {}",
                       in_quotes(plan_.tensors[index].tensor.name), why),
           way_out);
    };
    if (scheme.bits == 0) refuse("no expert can stay unquantized", "give the experts int8 instead");
    if (scheme.asymmetric) refuse("it ignores their zero-points", "use --scheme symmetric");
    if (scheme.is_float() && !scheme.layout()->expert_fault.empty()) {
      refuse(scheme.layout()->expert_fault, scheme.layout()->expert_remedy);
    }
    if (scheme != of_experts_.value_or(scheme)) {
      refuse("it decodes all experts alike", "give them all the same settings");
    }
    of_experts_ = scheme;
  }

  void note_splitting(uint64_t divisor) {
    const auto* const size = std::ranges::find_if(
        kUsualGroups, [&](uint64_t usual) { return divisor % (2 * usual) == 0; });
    notes_[fmt::format(
        "some layers' groups cannot be split over two GPUs; integers with --group-size {} can",
        size == kUsualGroups.end() ? "row" : std::to_string(*size))] = Severity::Info;
  }

  // vLLM gives a fused layer the scheme of its first part.
  void review_fused_layers() {
    for (const std::vector<size_t>& parts : fused_layers(family_, plan_)) {
      const Scheme first = schemes_[parts.front()];
      for (const size_t part : parts) {
        if (first.has_blocks() && part != parts.back() &&
            plan_.tensors[part].tensor.rows() % minifloats::kBlockSide != 0) {
          notes_
              ["vLLM will not load this, since layers that it fuses are not whole blocks of 128; "
               "use --dtype fp8"] = Severity::Warning;
        }
        if (schemes_[part] == first) continue;
        if (schemes_[part] == Scheme{first.bits, false, first.group_size, first.type}) {
          fail(model_.path,
               fmt::format("vLLM fuses the asymmetric {} with the symmetric {}, and would load "
                           "wrong weights without an error",
                           in_quotes(plan_.tensors[parts.front()].tensor.name),
                           in_quotes(plan_.tensors[part].tensor.name)),
               "give q, k and v one scheme, and gate and up too");
        }
        notes_
            ["vLLM and SGLang fuse q, k and v, and gate and up, and will not load them with "
             "the different settings that these rules give them"] = Severity::Warning;
      }
    }
  }

  void review_schemes() {
    std::set<Scheme> schemes(schemes_.begin(), schemes_.end());
    schemes.erase(Scheme());
    for (const Scheme& scheme : schemes) {
      if (!scheme.is_float() && scheme.group_size != 0 &&
          !std::ranges::contains(kUsualGroups, scheme.group_size)) {
        notes_["SGLang, and vLLM on most GPUs, load only groups of 32, 64, 128 or a row"] =
            Severity::Warning;
      }
      if (scheme.bits == 8 && scheme.asymmetric) {
        notes_["SGLang, and vLLM on GPUs other than Hopper, do not load asymmetric INT8"] =
            Severity::Warning;
      }
    }
    if (schemes.size() == 1) return;
    // With dequantize=True, transformers 5.27 decodes every layer by the first scheme.
    const Scheme first = *schemes.begin();
    const bool is_misread = std::ranges::any_of(schemes, [&](const Scheme& scheme) {
      return scheme.type != first.type || scheme.asymmetric != first.asymmetric;
    });
    const bool unpacks = unpacks_while_loading(model_);
    if (is_misread && unpacks) {
      fail(model_.path,
           "these rules mix types or schemes in a model that is unpacked while it loads, which "
           "transformers 5.27 would do wrongly without an error",
           "give every quantized layer the same settings, and 'keep' the others");
    }
    notes_[fmt::format(
        "these rules mix settings, so llama.cpp's converter will not take the output, "
        "and transformers 5.27 {}{}",
        is_misread ? "misreads it" : "will not load it",
        unpacks ? "" : " if it is given dequantize=True")] = Severity::Warning;
  }

  const Folder& model_;
  const Architecture& family_;
  const Plan& plan_;
  Notes& notes_;
  std::vector<Scheme> schemes_;
  std::optional<Scheme> of_experts_;
};

}  // namespace

void review_for_loaders(const Folder& model, Plan& plan) { Review(model, plan).run(); }

}  // namespace tbq::checkpoint
