#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "codecs/integers.hpp"
#include "formats/tbm/tbm.hpp"
#include "model/architecture.hpp"

namespace tbq::tbm {
namespace {

// Merged models give every tensor one column, so only the size tells a vector from a matrix.
constexpr uint64_t kLongestVector = 16384;
constexpr size_t kRuntimeTensorLimit = 512;

constexpr const char* kAsymmetricWarning =
    "today's Tensorbit runtime ignores zero-points: it loads an asymmetric file without an error "
    "and computes with wrong weights; 'tb-quant dequantize' makes a copy that it reads right";
constexpr const char* kOneGroupWarning =
    "INT4 with one group for a whole tensor can destroy it, since one outlier sets the step for "
    "all its weights; '--group-size row' takes hardly more space";

uint64_t first_dimension(const Tensor& tensor) {
  return tensor.shape.empty() ? 1 : tensor.shape[0];
}

class TbmPolicy final : public Policy {
 public:
  explicit TbmPolicy(const Model& model) : model_(model) {}

  std::string_view why_it_must_stay(const Tensor& tensor) const override {
    return tensor.count == 0 || first_dimension(tensor) == 0 ? "empty" : "";
  }

  std::string_view why_it_should_stay(const Tensor& tensor) const override {
    if (const std::string_view role = small_role_by_name(tensor.name); !role.empty()) return role;
    if (tensor.shape.size() < 2 || std::ranges::contains(tensor.shape, 0)) return "not a matrix";
    const bool is_line = first_dimension(tensor) == 1 || tensor.columns == 1;
    return is_line && tensor.count <= kLongestVector ? "short vector" : "";
  }

  void choose_codecs(std::span<const Wish> wishes, Plan& plan) const override {
    for (const auto& [planned, settings, by_rule] : wishes) {
      Tensor& tensor = planned->tensor;
      if (tensor.count % first_dimension(tensor) != 0) {
        fail_tensor(model_.path, tensor.name,
                    fmt::format("its shape of {} rows does not divide its {} weights",
                                first_dimension(tensor), tensor.count));
      }
      const uint64_t size = group_size(tensor, settings, plan.notes);
      tensor.store_with(
          integer_codec({settings.bits(), *settings.asymmetric}, size, Packing::Flat));
      if (*settings.asymmetric) plan.notes[kAsymmetricWarning] = Severity::Warning;
      const bool is_one_group = size == 0 || (size >= tensor.count && size > kLongestVector);
      if (is_one_group && settings.bits() == 4) plan.notes[kOneGroupWarning] = Severity::Warning;
    }
    if (plan.tensors.size() <= kRuntimeTensorLimit) return;
    plan.notes[fmt::format("today's Tensorbit runtime refuses files of more than {} tensors",
                           kRuntimeTensorLimit)] = Severity::Warning;
  }

 private:
  uint64_t group_size(const Tensor& tensor, const Settings& settings, Notes& notes) const {
    if (settings.grouping_kind() == Grouping::Kind::Size) return settings.grouping->size;
    if (settings.grouping_kind() == Grouping::Kind::Tensor) return 0;
    if (tensor.columns > UINT32_MAX) {
      fail(model_.path,
           fmt::format("the rows of tensor {} are too long for one group", in_quotes(tensor.name)),
           "give --group-size a number");
    }
    if (tensor.columns > 1) return tensor.columns;
    notes[fmt::format(
        "tensors of one column have lost their row length, so they take groups of {} "
        "instead of one per row",
        kDefaultGroupSize)] = Severity::Warning;
    return kDefaultGroupSize;
  }

  const Model& model_;
};

}  // namespace

std::unique_ptr<Policy> policy(const Model& source) { return std::make_unique<TbmPolicy>(source); }

}  // namespace tbq::tbm
