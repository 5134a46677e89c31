#include "plan/assign.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/cancel.hpp"
#include "base/text.hpp"

namespace tbq {

const Rule* RuleUse::note(const Tensor& tensor, const Policy& policy) {
  throw_if_cancelled();
  const std::vector<int> matching = rules_.matching(tensor.name);
  if (matching.empty()) return nullptr;
  const bool must_stay = !policy.why_it_must_stay(tensor).empty();
  for (const int found : matching) {
    const auto index = static_cast<size_t>(found);
    if (applied_[index] || (must_stay && rules_.all()[index].settings)) continue;
    applied_[index] = true;
    ++count_;
  }
  return must_stay ? nullptr : &rules_.all()[static_cast<size_t>(matching.front())];
}

void RuleUse::require_complete(const fs::path& source) const {
  if (is_complete()) return;
  const auto idle = std::ranges::find(applied_, false) - applied_.begin();
  const Rule& rule = rules_.all()[static_cast<size_t>(idle)];
  fail(source,
       fmt::format("the rule {} matches no tensor{}", in_quotes(rule.text),
                   rule.settings ? " that can be quantized" : ""),
       "--dry-run without it lists the names that rules see, and why each tensor stays");
}

RuleUse assign_codecs(Plan& plan, const Policy& policy, const Recipe& recipe,
                      const Defaults& defaults) {
  plan.recipe = recipe.text(defaults);
  RuleUse use(recipe.rules);
  std::set<const Rule*> deciding;
  std::vector<Wish> wishes;
  for (PlannedTensor& planned : plan.tensors) {
    const Rule* rule = use.note(planned.tensor, policy);
    if (rule != nullptr) {
      deciding.insert(rule);
      planned.reason = "rule " + in_quotes(rule->text);
      if (!rule->settings) continue;
    } else {
      planned.reason = policy.why_it_must_stay(planned.tensor);
      if (planned.reason.empty()) planned.reason = policy.why_it_should_stay(planned.tensor);
      if (!planned.reason.empty()) continue;
      planned.reason = "weight matrix";
    }
    planned.action = Action::Quantize;
    const Settings own = rule != nullptr ? *rule->settings : Settings();
    wishes.push_back({&planned, recipe.completed(defaults, own), rule != nullptr});
  }

  policy.choose_codecs(wishes, plan);
  for (const Wish& wish : wishes) {
    Tensor& tensor = wish.planned->tensor;
    tensor.method = tensor.codec->method_for(*wish.settings.method);
  }
  const auto searches = [](const Wish& wish) { return wish.settings.method != Method::MinMax; };
  if (recipe.importance && !recipe.max_size && std::ranges::none_of(wishes, searches)) {
    plan.notes["minmax rounds without regard to the importance matrix; use --method mse"] =
        Severity::Warning;
  }
  for (size_t index = 0; index < recipe.rules.all().size(); ++index) {
    const Rule& rule = recipe.rules.all()[index];
    if (!use.has_applied(index) || deciding.contains(&rule)) continue;
    plan.notes[fmt::format("the rule {} has no effect: its tensors are settled before it",
                           in_quotes(rule.text))] = Severity::Info;
  }
  return use;
}

}  // namespace tbq
