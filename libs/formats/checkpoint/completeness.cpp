// transformers fills in a missing tensor at random, and checks few shapes in a quantized model. A
// source that is not the model of its config would thus give an output that loads and is wrong.
#include <fmt/format.h>
#include <re2/re2.h>

#include <set>

#include "base/text.hpp"
#include "formats/checkpoint/checkpoint.hpp"

namespace tbq::checkpoint {
namespace {

class Completeness {
 public:
  explicit Completeness(const Folder& model)
      : model_(model),
        family_(model.packed_architecture()),
        layer_count_(first_setting({"num_hidden_layers", "n_layer", "n_layers", "num_layers"})),
        experts_(first_setting({"num_experts", "num_local_experts", "n_routed_experts"})) {}

  void check() {
    for (const Tensor& tensor : model_.tensors) note(tensor);
    const bool is_custom = has_custom_model();
    if (!is_custom) check_shapes();
    const std::optional<uint64_t> layers = layer_count_;
    // Custom code names its layers as it likes.
    if (!layers || (is_custom && layers_.empty())) return;
    for (uint64_t layer = 0; layer < *layers; ++layer) {
      if (!layers_.contains(layer)) fail_missing_layer(layer, *layers);
      if (!is_custom) check_modules(family_.layer_modules, layer);
    }
    if (is_custom) return;
    check_modules(family_.outer_modules, std::nullopt);
    check_classifier();
    if (!family_.text_type.empty() && !has_tower_) fail_missing("the part that takes images");
  }

 private:
  // With the layer, the expert, and whether it is a bias.
  using Key = std::tuple<const Module*, std::optional<uint64_t>, uint64_t, bool>;

  void note(const Tensor& tensor) {
    const Place place = family_.locate(tensor.name);
    if (place.module == nullptr) require_no_adapter(model_, tensor);
    if (place.layer) layers_.insert(*place.layer);
    has_base_prefix_ |= family_.inner_name(tensor.name) != tensor.name;
    has_tower_ |= family_.inner_name(tensor.name).starts_with("vis");
    // Early BERTs call a norm's weight and bias gamma and beta.
    const bool is_bias = place.leaf == "bias" || place.leaf == "beta";
    if (place.module == nullptr || (!is_bias && place.leaf != "weight" && place.leaf != "gamma")) {
      return;
    }
    tensors_[{place.module, place.layer, place.expert.value_or(0), is_bias}] = &tensor;
    sets_.emplace(place.layer, place.module->set);
    if (place.layer < layer_count_) in_use_.emplace(place.module, is_bias);
    has_head_ |= place.module->role == Role::Head;
  }

  std::optional<uint64_t> setting(std::string_view key) const {
    const Json& value = model_.setting(key);
    return value.is_number_unsigned() ? std::optional(value.get<uint64_t>()) : std::nullopt;
  }

  std::optional<uint64_t> first_setting(std::initializer_list<std::string_view> keys) const {
    for (const std::string_view key : keys) {
      if (setting(key)) return setting(key);
    }
    return std::nullopt;
  }

  bool has_custom_model() const {
    return member(model_.config.root, "auto_map").dump().contains("\"AutoModel");
  }

  // Embedding models often keep the class name of the generator that they were made from.
  bool needs_its_class_head() const { return has_base_prefix_ && !model_.has_sentence_modules; }

  bool is_required(const Module& module, bool bias) const {
    if (in_use_.contains({&module, bias})) return true;  // In another layer.
    if (bias) return module.need == Need::WeightAndBias;
    if (module.role == Role::Head) {
      return !model_.ties_head() && names_a_generator(model_.model_class()) &&
             needs_its_class_head();
    }
    if (module.role == Role::Embedding) return !(model_.ties_head() && has_head_);
    return module.need != Need::Optional;
  }

  void check_modules(const std::vector<Module>& modules, std::optional<uint64_t> layer) const {
    for (const Module& module : modules) {
      if (module.set != 0 && !sets_.contains({layer, module.set})) continue;
      for (uint64_t expert = 0; expert < (module.is_expert() ? experts_.value_or(1) : 1);
           ++expert) {
        check_module(module, layer, expert);
      }
    }
  }

  void check_module(const Module& module, std::optional<uint64_t> layer, uint64_t expert) const {
    for (const bool bias : {false, true}) {
      if (tensors_.contains({&module, layer, expert, bias}) || !is_required(module, bias)) continue;
      std::string name(module.name);
      RE2::Replace(&name, "#", std::to_string(expert));
      const std::string within =
          layer ? fmt::format("{}{}.{}.", family_.stack, family_.layers, *layer) : "";
      fail_missing(fmt::format("tensor '{}{}.{}'", within, name, bias ? "bias" : "weight"));
    }
  }

  void check_classifier() const {
    const auto is_classifier = [](const Tensor& tensor) {
      return tensor.name.starts_with("classifier.") || tensor.name.starts_with("score.");
    };
    if (model_.model_class().ends_with("Classification") && needs_its_class_head() &&
        std::ranges::none_of(model_.tensors, is_classifier)) {
      fail_missing("the 'classifier' or 'score' of " + model_.model_class());
    }
  }

  [[noreturn]] void fail_missing(const std::string& what) const {
    fail(model_.path, what + " is missing, so a loader would fill it in at random",
         "save the whole model again, with the config.json that belongs to it");
  }

  [[noreturn]] void fail_missing_layer(uint64_t layer, uint64_t layers) const {
    if (!layers_.empty() || model_.tensors.empty()) {
      fail_missing(fmt::format("layer {} of the {} in \"num_hidden_layers\"", layer, layers));
    }
    fail(model_.path,
         fmt::format("no tensor is named like a layer of {}: they have names such as {}",
                     family_.model_type, in_quotes(model_.tensors.back().name)),
         "save the model itself, not a wrapper such as torch.compile's or PEFT's");
  }

  void check_shapes() const {
    for (const auto& [key, tensor] : tensors_) {
      const auto [module, layer, expert, is_bias] = key;
      if (is_bias || (layer && layer >= layer_count_)) continue;
      const auto expect = [&, tensor = tensor](uint64_t found, std::string_view name,
                                               std::optional<uint64_t> factor = 1) {
        if (!factor || !setting(name) || found == multiply_sizes(*setting(name), *factor)) return;
        fail(model_.path,
             fmt::format("tensor {} is {} by {}, which does not fit \"{}\": {} in {}",
                         in_quotes(tensor->name), tensor->rows(), tensor->columns, name,
                         *setting(name), kConfigName),
             "use the config.json that was saved with these weights");
      };
      const Role role = module->role;
      if (role == Role::Embedding || role == Role::Head) expect(tensor->rows(), "vocab_size");
      if (!module->is_linear() || role == Role::OtherLinear) continue;
      const bool adds_to_residual = role == Role::AttentionOutput || role == Role::Down;
      expect(adds_to_residual ? tensor->rows() : tensor->columns, "hidden_size");
      if (role == Role::Down) expect(tensor->columns, family_.inner_size_key);
      if (role == Role::Gate || role == Role::Up || role == Role::GateUp) {
        expect(tensor->rows(), family_.inner_size_key, role == Role::GateUp ? 2 : 1);
      }
      if (!family_.shares_key_heads) continue;
      if (role == Role::Query) expect(tensor->rows(), "num_attention_heads", setting("head_dim"));
      if (role == Role::Key || role == Role::Value) {
        expect(tensor->rows(), "num_key_value_heads", head_size(layer));
      }
    }
  }

  std::optional<uint64_t> head_size(std::optional<uint64_t> layer) const {
    const auto query = std::ranges::find(family_.layer_modules, Role::Query, &Module::role);
    const auto found = tensors_.find({&*query, layer, 0, false});
    const uint64_t heads = setting("num_attention_heads").value_or(0);
    if (found == tensors_.end() || heads == 0) return std::nullopt;
    return found->second->rows() / heads;
  }

  const Folder& model_;
  const Architecture& family_;
  std::optional<uint64_t> layer_count_;
  std::optional<uint64_t> experts_;
  std::map<Key, const Tensor*> tensors_;
  std::set<std::pair<std::optional<uint64_t>, size_t>> sets_;  // Those that each layer has.
  std::set<std::pair<const Module*, bool>> in_use_;
  std::set<uint64_t> layers_;
  bool has_base_prefix_ = false;
  bool has_head_ = false;
  bool has_tower_ = false;
};

}  // namespace

void require_no_adapter(const Folder& source, const Tensor& tensor) {
  static const RE2 kAdapter(
      R"((^|\.)(base_layer|lora_\w+|ia3_l|modules_to_save|original_module)(\.|$))");
  if (!RE2::PartialMatch(tensor.name, kAdapter)) return;
  fail(source.path, "tensor " + in_quotes(tensor.name) + " belongs to an unmerged adapter",
       "merge it into the weights first, as with PEFT's merge_and_unload()");
}

void require_complete(const Folder& source) { Completeness(source).check(); }

}  // namespace tbq::checkpoint
