#include <fmt/format.h>

#include <numeric>

#include "base/text.hpp"
#include "codecs/integers.hpp"
#include "formats/checkpoint/loaders.hpp"
#include "formats/checkpoint/packed_layer.hpp"
#include "formats/checkpoint/quantization_config.hpp"

namespace tbq::checkpoint {
namespace {

// In a narrower row, 4- and 8-bit codes would take the same space and could not be told apart.
constexpr uint64_t kNarrowestPackedRow = 5;

bool is_integer(const Settings& settings) { return float_layout(*settings.dtype) == nullptr; }

class CheckpointPolicy final : public Policy {
 public:
  explicit CheckpointPolicy(const Folder& model)
      : model_(model), family_(model.packed_architecture()) {
    require_complete(model);
  }

  std::string_view why_it_must_stay(const Tensor& tensor) const override {
    if (tensor.shape.size() != 2) return "not a matrix";
    const Place place = family_.locate(tensor.name);
    if (is_head(place)) {
      if (model_.ties_head()) return "tied to the embedding, unless config.json says otherwise";
    } else if (!place.is_linear_weight()) {
      return "not one of the repeated linear layers";
    }
    if (tensor.count == 0 || tensor.columns < kNarrowestPackedRow) return "too small to pack";
    if (!tensor.codec->is_float()) return "not floating-point";
    return tensor.columns > kWidestPackedRow ? "too wide to pack" : "";
  }

  std::string_view why_it_should_stay(const Tensor& tensor) const override {
    return is_head(family_.locate(tensor.name)) ? "output head" : "";
  }

  void choose_codecs(std::span<const Wish> wishes, Plan& plan) const override {
    if (wishes.empty()) {
      fail(model_.path, "no linear layer would be quantized",
           "check the rules, and that config.json belongs to these weights");
    }
    const uint64_t common_size = common_group_size(wishes, plan.notes);
    CodecPtr previous;
    for (const auto& [planned, settings, by_rule] : wishes) {
      Tensor& tensor = planned->tensor;
      CodecPtr codec = is_integer(settings)
                           ? packed_codec(settings.bits(), *settings.asymmetric, scale_type(tensor),
                                          group_size(tensor, settings, common_size))
                           : float_codec_for(tensor, settings, plan.notes);
      // The largest models have hundreds of thousands alike.
      if (!previous || previous->encoding() != codec->encoding()) previous = std::move(codec);
      tensor.store_with(previous);
    }
    tie_global_scales(plan);
    review_for_loaders(model_, plan);
  }

 private:
  static bool is_head(const Place& place) {
    return place.module != nullptr && place.module->role == Role::Head && place.leaf == "weight";
  }

  CodecPtr float_codec_for(const Tensor& tensor, const Settings& settings, Notes& notes) const {
    const std::string& name = *settings.dtype;
    if (*settings.asymmetric || settings.grouping_kind() != Grouping::Kind::Auto) {
      fail(model_.path, name + " has its own scheme and groups", "leave those settings out");
    }
    const FloatType type = scale_type(tensor);
    CodecPtr codec = float_layout(name)->codec(type, tensor.columns);
    if (codec->encoding().bits == 8) return codec;
    if (type != FloatType::BF16) {
      notes["transformers decodes FP4 to BF16, so load this model with dtype=torch.bfloat16"] =
          Severity::Warning;
    }
    if (tensor.columns % codec->encoding().group_size == 0) return codec;
    fail(model_.path,
         fmt::format("{}'s groups of {} do not divide the {} columns of tensor {}", name,
                     codec->encoding().group_size, tensor.columns, in_quotes(tensor.name)),
         "keep it with a rule, or use fp8 or int4");
  }

  // vLLM keeps only one global scale for a fused layer.
  void tie_global_scales(Plan& plan) const {
    for (std::vector<size_t>& parts : fused_layers(family_, plan)) {
      std::erase_if(parts, [&](size_t part) {
        const FloatLayout* layout = float_layout(plan.tensors[part].tensor.codec->name());
        return layout == nullptr || !layout->has_global_scale();
      });
      for (const size_t part : parts) plan.tensors[part].tie = std::ranges::max(parts);
    }
  }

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
      if (!is_integer(wish.settings) || wish.settings.grouping_kind() != Grouping::Kind::Auto) {
        continue;
      }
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

  const Folder& model_;
  const Architecture& family_;
};

}  // namespace

std::unique_ptr<Policy> policy(const Folder& source) {
  return std::make_unique<CheckpointPolicy>(source);
}

}  // namespace tbq::checkpoint
