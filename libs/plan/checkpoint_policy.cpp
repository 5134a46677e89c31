#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "formats/checkpoint/packed_layer.hpp"
#include "formats/geometry.hpp"
#include "plan/architectures.hpp"
#include "plan/policy.hpp"

namespace tbq {
namespace {

// In a narrower row, 4- and 8-bit codes would take the same space and could not be told apart.
constexpr uint64_t kNarrowestPackedRow = 5;

class CheckpointPolicy final : public Policy {
 public:
  explicit CheckpointPolicy(const Model& model)
      : model_(model), linear_(linear_weights_of(model)) {}

  std::string_view why_it_must_stay(const Tensor& tensor) const override {
    if (tensor.shape.size() != 2) return "not a matrix";
    if (!RE2::FullMatch(tensor.name, linear_)) return "not a linear layer of a block";
    if (tensor.count == 0 || tensor.columns() < kNarrowestPackedRow) return "too small to pack";
    return tensor.columns() > kWidestPackedRow ? "too wide to pack" : "";
  }

  Storage kept_storage(const Tensor& tensor) const override { return tensor.storage; }

  Encoding encoding_for(const Tensor& tensor, const Settings& settings,
                        Notes& notes) const override {
    const FloatType* own_type = tensor.float_type();
    if (own_type == nullptr) {
      fail(model_.path,
           fmt::format("already quantized: tensor {} is {}", in_quotes(tensor.name),
                       type_name(tensor.storage)),
           "convert the floating-point original", Cause::AlreadyQuantized);
    }
    const FloatType scale_type =
        model_.float_type.value_or(*own_type == FloatType::F64 ? FloatType::F32 : *own_type);
    Encoding encoding = packed_encoding(*settings.bits, *settings.asymmetric, scale_type,
                                        group_size(tensor, settings, notes));
    encoding.codebook.guards_extremes = true;
    return encoding;
  }

  void review(const Layout& layout, Notes& notes) const override {
    static const RE2 kFused(R"((.*\.)(?:[qkv]|gate|up)_proj\.weight)");
    std::map<std::string, std::string> scheme_of_parent;
    bool any_quantized = false;
    for (const PlacedTensor& placed : layout.tensors) {
      const Tensor& tensor = placed.tensor;
      std::string scheme;
      if (const Encoding* encoding = tensor.encoding()) {
        any_quantized = true;
        scheme = fmt::format("{} {} {}", encoding->codebook.bits, encoding->codebook.asymmetric,
                             encoding->group_size);
      }
      std::string parent;
      if (RE2::FullMatch(tensor.name, kFused, &parent) &&
          scheme_of_parent.emplace(parent, scheme).first->second != scheme) {
        notes
            ["vLLM fuses q, k and v, and gate and up, and cannot load them with the different "
             "settings that these rules give them; transformers can"] = Severity::Warning;
      }
    }
    if (!model_.left_out.empty()) {
      notes[fmt::format("not copied, being other weights, logs or broken links: {}",
                        fmt::join(model_.left_out, ", "))] = Severity::Info;
    }
    if (!any_quantized) {
      fail(model_.path, "no linear layer would be quantized",
           "check the rules, and that config.json belongs to these weights");
    }
  }

 private:
  // Loaders infer the group size from the scales' shape, and misread one that does not divide.
  uint64_t group_size(const Tensor& tensor, const Settings& settings, Notes& notes) const {
    using Kind = Grouping::Kind;
    const uint64_t columns = tensor.columns();
    const auto [kind, typed_size] = *settings.grouping;
    if (kind == Kind::Tensor || (kind == Kind::RowOrTensor && *settings.bits == 4)) {
      fail(model_.path, "a checkpoint cannot have one group for a whole tensor",
           "give --group-size a number or 'row'");
    }
    if (kind == Kind::Size && columns % typed_size != 0) {
      fail(model_.path,
           fmt::format("the group size {} does not divide the {} columns of tensor {}", typed_size,
                       columns, in_quotes(tensor.name)),
           "give one that does, or leave --group-size out");
    }
    if (kind != Kind::Default) return kind == Kind::Size ? typed_size : columns;
    uint64_t size = kDefaultGroupSize;
    while (size >= 32 && columns % size != 0) size /= 2;
    if (size == kDefaultGroupSize) return size;
    notes[fmt::format(
        "{} does not divide {} columns, so those layers take {}", kDefaultGroupSize, columns,
        size >= 32 ? fmt::format("groups of {}", size) : "one group per row")] = Severity::Info;
    return size >= 32 ? size : columns;
  }

  const Model& model_;
  const RE2& linear_;
};

}  // namespace

std::unique_ptr<Policy> checkpoint_policy(const Model& model) {
  return std::make_unique<CheckpointPolicy>(model);
}

}  // namespace tbq
