// What a checkpoint's tensor is, told from its name.
//
// A file does not show whether a module is a Linear, nor whether the model's code can do without
// its .weight. Both are known only from loading the result, so families.cpp lists just what
// tests/loaders loads.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tbq {

enum class Role : uint8_t {
  // The linear layers.
  Query,
  Key,
  Value,
  QueryKeyValue,
  AttentionOutput,
  Gate,
  Up,
  GateUp,
  Down,
  OtherLinear,
  // The rest.
  Norm,
  Embedding,
  Head,
  Expert,         // One expert's matrix, with "#" for its number; or all experts', stacked.
  StackedGateUp,  // For each expert its gate's rows, then its up's.
  LogDecay,
  Other,
};

enum class Need : uint8_t { Optional, Weight, WeightAndBias };

// vLLM and SGLang ask for a BERT's q, k and v by this name.
inline constexpr const char* kBertsFusedLayer = "attention.output.qkv_proj";

// A module with a weight and perhaps a bias, or a lone parameter.
struct Module {
  std::string_view name;
  Role role;
  std::string_view gguf;  // Without "blk.N.". A lone parameter's has its ending too.
  Need need = Need::Weight;
  // What servers call the layer into which they fuse it and its neighbours.
  std::vector<std::string> fused_as;
  std::string_view loaded_as;  // If transformers renames it.
  size_t set = 0;              // Unless this is 0, a layer may lack all the modules of the set.

  bool is_linear() const { return role < Role::Norm; }
  bool is_expert() const { return name.contains('#'); }
};

struct Place {
  const Module* module = nullptr;  // Null for one that the table does not know.
  std::optional<uint64_t> layer;
  std::optional<uint64_t> expert;
  std::string_view leaf;  // "weight", "bias", ...; empty for a lone parameter.

  bool is_linear_weight() const {
    return module != nullptr && module->is_linear() && leaf == "weight";
  }
};

struct GgufForm {
  std::string_view architecture;  // Empty if the family has no such form.
  // As JSON, where transformers' config class differs from Llama's.
  std::string_view defaults = "{}";
  bool pairs_rotary_rows = false;  // llama.cpp rotates neighbours, transformers halves.
  bool norms_add_one = false;
  std::string_view wrapper_type;  // Of the model that has this one as its "text_config".
};

struct Architecture {
  std::string_view model_type;
  // Layer 3 is `stack` + `layers` + ".3.". Some servers leave out the stack.
  std::string_view stack;
  std::string_view layers;
  std::vector<Module> layer_modules;
  std::vector<Module> outer_modules;
  bool ties_head = false;  // Unless its config says otherwise.
  GgufForm gguf = {};
  bool loads_packed = true;  // As a compressed-tensors checkpoint.
  bool can_be_run = false;   // By libs/calibrate.
  bool generates_text = true;
  bool shares_key_heads = true;
  std::string_view inner_size_key = "intermediate_size";  // Empty where layers may differ.
  std::string_view base;           // Its base model's prefix, if that is none of the usual ones.
  std::string_view loaded_layers;  // If transformers renames them.
  std::string_view text_type;      // Of a wrapper: a model that also takes images.

  // Without what comes before the text model's own names.
  std::string_view inner_name(std::string_view tensor_name) const;

  Place locate(std::string_view tensor_name) const;
};

std::span<const Architecture> architectures();
// Null for a type that does not load packed. A wrapper's text type may be left to its default.
const Architecture* architecture_of(std::string_view model_type, std::string_view text_type = {});
// Null for a type without a GGUF form. For a wrapper, it is that of the text model inside.
const Architecture* gguf_architecture_of(std::string_view model_type);

// A name has one of these in front or not, depending on the class that saves or loads it.
std::span<const std::string_view> base_model_prefixes();
std::string_view without_base_model(std::string_view name);

// For models of no known architecture: "norm", "bias", "expert router", or "" for anything else.
std::string_view small_role_by_name(std::string_view tensor_name);

}  // namespace tbq
