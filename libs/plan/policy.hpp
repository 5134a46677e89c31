// What a format's loaders can take of one model: which tensors to quantize, and how.
#pragma once

#include "plan/plan.hpp"
#include "plan/settings.hpp"

namespace tbq {

// A tensor that is to be quantized.
struct Wish {
  PlannedTensor* planned;
  Settings settings;  // Nothing is left open that the format has a default for.
  bool by_rule;
};

class Policy {
 public:
  virtual ~Policy() = default;

  // Each gives a reason, or "" if there is none. Only the second yields to a rule.
  virtual std::string_view why_it_must_stay(const Tensor& tensor) const = 0;
  virtual std::string_view why_it_should_stay(const Tensor& /*tensor*/) const { return ""; }

  // Gives each wish's tensor its codec, and adds to the plan's notes. It sees them all at once,
  // since loaders tie some together. Throws for what they would misread.
  virtual void choose_codecs(std::span<const Wish> wishes, Plan& plan) const = 0;
};

}  // namespace tbq
