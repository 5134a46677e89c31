#include <fmt/format.h>

#include <numeric>
#include <set>

#include "base/text.hpp"
#include "codecs/integers.hpp"
#include "formats/checkpoint/packed_layer.hpp"
#include "formats/checkpoint/quantization_config.hpp"

namespace tbq::checkpoint {
namespace {

// In a narrower row, 4- and 8-bit codes would take the same space and could not be told apart.
constexpr uint64_t kNarrowestPackedRow = 5;
// The sizes that the servers' GPU kernels take, besides a whole row.
constexpr std::array<uint64_t, 3> kUsualGroups = {kDefaultGroupSize, 64, 32};

class CheckpointPolicy final : public Policy {
 public:
  explicit CheckpointPolicy(const Folder& model)
      : model_(model), family_(model.packed_architecture()) {
    require_complete(model);
  }

  std::string_view why_it_must_stay(const Tensor& tensor) const override {
    if (tensor.shape.size() != 2) return "not a matrix";
    const Place place = family_.locate(tensor.name);
    if (place.module == nullptr || !place.module->is_linear() || place.leaf != "weight") {
      return "not one of the repeated linear layers";
    }
    if (tensor.count == 0 || tensor.columns < kNarrowestPackedRow) return "too small to pack";
    if (!tensor.codec->is_float()) return "not floating-point";
    return tensor.columns > kWidestPackedRow ? "too wide to pack" : "";
  }

  void choose_codecs(std::span<const Wish> wishes, Plan& plan) const override {
    if (wishes.empty()) {
      fail(model_.path, "no linear layer would be quantized",
           "check the rules, and that config.json belongs to these weights");
    }
    const uint64_t common_size = common_group_size(wishes, plan.notes);
    for (const auto& [planned, settings, by_rule] : wishes) {
      Tensor& tensor = planned->tensor;
      tensor.store_with(packed_codec(settings.bits(), *settings.asymmetric, scale_type(tensor),
                                     group_size(tensor, settings, common_size)));
    }
    const std::vector<Scheme> schemes = schemes_of(plan);
    review_fused_layers(plan, schemes);
    review_schemes({schemes.begin(), schemes.end()}, plan.notes);
  }

 private:
  // Loaders cast scales to the type that the config declares.
  FloatType scale_type(const Tensor& tensor) const {
    std::string name = text_or_empty(model_.config.root, "dtype");
    if (name.empty()) name = text_or_empty(model_.config.root, "torch_dtype");
    if (name == "float16") return FloatType::F16;
    if (name == "bfloat16") return FloatType::BF16;
    const FloatType own = tensor.encoding().float_type;
    return name == "float32" || own == FloatType::F64 ? FloatType::F32 : own;
  }

  // Several loaders take only one size for the whole model. 0 is one group per row.
  static uint64_t common_group_size(std::span<const Wish> wishes, Notes& notes) {
    uint64_t divisor = 0;
    for (const Wish& wish : wishes) {
      if (wish.settings.grouping_kind() != Grouping::Kind::Auto) continue;
      divisor = std::gcd(divisor, wish.planned->tensor.columns);
    }
    const auto* const usual =
        std::ranges::find_if(kUsualGroups, [&](uint64_t size) { return divisor % size == 0; });
    const uint64_t size = usual == kUsualGroups.end() ? 0 : *usual;
    if (size != kDefaultGroupSize) {
      notes[fmt::format(
          "{} does not divide every layer's rows, so the model takes {}", kDefaultGroupSize,
          size > 0 ? fmt::format("groups of {}", size) : "one group per row")] = Severity::Info;
    }
    return size;
  }

  // Loaders infer the group size from the scales' shape, and misread one that does not divide.
  uint64_t group_size(const Tensor& tensor, const Settings& settings, uint64_t common) const {
    const Grouping::Kind kind = settings.grouping_kind();
    if (kind == Grouping::Kind::Tensor) {
      fail(model_.path, "a checkpoint cannot have one group for a whole tensor",
           "give --group-size a number or 'row'");
    }
    if (kind == Grouping::Kind::Auto && common != 0) return common;
    if (kind != Grouping::Kind::Size) return tensor.columns;
    if (tensor.columns % settings.grouping->size == 0) return settings.grouping->size;
    fail(model_.path,
         fmt::format("the group size {} does not divide the {} columns of tensor {}",
                     settings.grouping->size, tensor.columns, in_quotes(tensor.name)),
         "give one that does, or leave --group-size out");
  }

  // vLLM gives a fused layer the scheme of its first part.
  void review_fused_layers(Plan& plan, const std::vector<Scheme>& schemes) const {
    for (const std::vector<size_t>& parts : fused_layers(family_, plan)) {
      const Scheme first = schemes[parts.front()];
      for (const size_t part : parts) {
        if (schemes[part] == first) continue;
        if (schemes[part] == Scheme{first.bits, false, first.group_size}) {
          fail(model_.path,
               fmt::format("vLLM fuses the asymmetric {} with the symmetric {}, and would load "
                           "wrong weights without an error",
                           in_quotes(plan.tensors[parts.front()].tensor.name),
                           in_quotes(plan.tensors[part].tensor.name)),
               "give q, k and v one scheme, and gate and up too");
        }
        plan.notes
            ["vLLM and SGLang fuse q, k and v, and gate and up, and will not load them with "
             "the different settings that these rules give them"] = Severity::Warning;
      }
    }
  }

  void review_schemes(std::set<Scheme> schemes, Notes& notes) const {
    schemes.erase(Scheme());
    for (const Scheme& scheme : schemes) {
      if (scheme.group_size != 0 && std::ranges::count(kUsualGroups, scheme.group_size) == 0) {
        notes["SGLang, and vLLM on most GPUs, load only groups of 32, 64, 128 or a row"] =
            Severity::Warning;
      }
      if (scheme.bits == 8 && scheme.asymmetric) {
        notes["SGLang, and vLLM on GPUs other than Hopper, do not load asymmetric INT8"] =
            Severity::Warning;
      }
    }
    if (schemes.size() == 1) return;
    // With dequantize=True, transformers 5.27 decodes every layer by the first scheme.
    const Scheme first = *schemes.begin();
    const bool is_misread = std::ranges::any_of(schemes, [&](const Scheme& scheme) {
      return scheme.bits != first.bits || scheme.asymmetric != first.asymmetric;
    });
    const bool unpacks = unpacks_while_loading(model_);
    if (is_misread && unpacks) {
      fail(model_.path,
           "these rules mix types or schemes in a model that is unpacked while it loads, which "
           "transformers 5.27 would do wrongly without an error",
           "give every quantized layer the same settings, and 'keep' the others");
    }
    notes[fmt::format(
        "these rules mix settings, so llama.cpp's converter will not take the output, "
        "and transformers 5.27 {}{}",
        is_misread ? "misreads it" : "will not load it",
        unpacks ? "" : " if it is given dequantize=True")] = Severity::Warning;
  }

  const Folder& model_;
  const Architecture& family_;
};

}  // namespace

std::unique_ptr<Policy> policy(const Folder& source) {
  return std::make_unique<CheckpointPolicy>(source);
}

}  // namespace tbq::checkpoint
