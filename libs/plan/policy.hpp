// What a format's loaders can take: which tensors to quantize, and how.
#pragma once

#include <map>
#include <memory>

#include "formats/layout.hpp"
#include "plan/settings.hpp"

namespace tbq {

enum class Severity : uint8_t { Info, Warning };

// Things to tell the user, each once however many tensors it concerns.
using Notes = std::map<std::string, Severity>;

class Policy {
 public:
  virtual ~Policy() = default;

  // Each gives a reason, or "" if there is none. Only the second yields to a rule.
  virtual std::string_view why_it_must_stay(const Tensor& tensor) const = 0;
  virtual std::string_view why_it_should_stay(const Tensor& /*tensor*/) const { return ""; }

  virtual Storage kept_storage(const Tensor& tensor) const = 0;
  // `settings` is complete. Throws if it does not fit the tensor.
  virtual Encoding encoding_for(const Tensor& tensor, const Settings& settings,
                                Notes& notes) const = 0;

  // What can only be judged of the whole output. May throw.
  virtual void review(const Layout& layout, Notes& notes) const = 0;
};

// The model must outlive its policy.
std::unique_ptr<Policy> tbm_policy(const Model& model);
std::unique_ptr<Policy> checkpoint_policy(const Model& model);

inline std::unique_ptr<Policy> policy_for(const Model& model) {
  return model.format == Format::Tbm ? tbm_policy(model) : checkpoint_policy(model);
}

}  // namespace tbq
