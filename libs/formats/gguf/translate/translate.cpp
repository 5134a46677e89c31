// Fills each slot with a view of the checkpoint's tensors.
#include "formats/gguf/translate/translate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "codecs/plain.hpp"
#include "formats/gguf/translate/slots.hpp"
#include "formats/gguf/translate/tokenizer.hpp"

namespace tbq::gguf {
namespace {

using Shape = std::vector<uint64_t>;

class Translation {
 public:
  Translation(const checkpoint::Folder& source, const Design& design)
      : source_(source), design_(design), slots_(slots_of(design)) {
    for (size_t index = 0; index < source.tensors.size(); ++index) sort_in(index);
    if (design.config.flag("tie_word_embeddings")) {
      // Either may stand for both. If both are there, transformers uses both.
      if (!found_.contains(kEmbedding)) found_[kEmbedding].swap(found_[kHead]);
      if (found_[kHead].empty()) slots_.erase(kHead);
    } else {
      design.config.require(design.may_have_own_head, "tie_word_embeddings",
                            "always ties them in this architecture");
    }
  }

  std::vector<PlannedTensor> tensors() {
    std::vector<PlannedTensor> tensors;
    tensors.reserve(slots_.size() + design_.constants.size());
    for (const auto& [name, slot] : slots_) tensors.push_back(fill(name, slot, found_[name]));
    for (const auto& [name, values] : design_.constants) {
      tensors.push_back({described(name, {values.size()}, FloatType::F32), {.constants = values}});
    }
    return tensors;
  }

  void note_left_out(Notes& notes) const {
    if (left_out_.empty()) return;

    notes[fmt::format("{}: left out {}, such as {}",
                      design_.is_wrapped ? "the output is the text model only"
                                         : "the config has no place for some weights",
                      counted(left_out_.size(), "tensor"),
                      in_quotes(std::ranges::min(left_out_)))] = Severity::Warning;
  }

 private:
  static constexpr const char* kEmbedding = "token_embd.weight";
  static constexpr const char* kHead = "output.weight";

  struct Part {
    size_t tensor;
    Role role;
    bool is_second_half;
  };
  using Parts = std::map<std::optional<uint64_t>, Part>;  // By expert.

  void sort_in(size_t index) {
    throw_if_cancelled();
    const Tensor& tensor = source_.tensors[index];
    const Place place = design_.family.locate(tensor.name);
    const auto put = [&](const std::string& name, bool is_second_half = false) {
      if (!slots_.contains(name)) return name == kHead;
      const auto [held, is_new] =
          found_[name].emplace(place.expert, Part{index, place.module->role, is_second_half});
      if (is_new) return true;
      fail(
          source_.path,
          fmt::format("tensors {} and {} are the same weight",
                      in_quotes(source_.tensors[held->second.tensor].name), in_quotes(tensor.name)),
          "save the model again");
    };
    if (place.module == nullptr) {
      checkpoint::require_no_adapter(source_, tensor);
    } else if (place.module->role == Role::StackedGateUp) {
      if (place.leaf != "bias" && put(gguf_name(place.layer, "ffn_gate_exps", "weight")) &&
          put(gguf_name(place.layer, "ffn_up_exps", "weight"), true)) {
        return;
      }
    } else if (put(gguf_name(place.layer, place.module->gguf, place.leaf))) {
      return;
    }
    if (!tensor.name.ends_with("inv_freq")) left_out_.emplace_back(tensor.name);
  }

  static Tensor described(const std::string& name, const Shape& shape, FloatType type) {
    Tensor tensor = {name, shape, count_of(shape), shape.back()};
    tensor.store_with(float_codec(type));
    return tensor;
  }

  const Tensor& checked(const Part& part, const Shape& wanted) const {
    const Tensor& tensor = source_.tensors[part.tensor];
    Shape shape = tensor.shape;
    if (shape.size() == wanted.size() + 1 && shape[1] == 1) {
      shape.erase(shape.begin() + 1);  // A convolution.
    }
    if (shape != wanted) {
      fail(source_.path,
           fmt::format("tensor {} is {}, but config.json makes it {}", in_quotes(tensor.name),
                       fmt::join(tensor.shape, " by "), fmt::join(wanted, " by ")),
           "use the config.json that was saved with these weights");
    }
    if (tensor.codec->is_float()) return tensor;
    fail(source_.path,
         fmt::format("tensor {} is {}, not floating-point", in_quotes(tensor.name),
                     tensor.codec->name()),
         "convert the floating-point original");
  }

  [[noreturn]] void fail_missing(std::string name, uint64_t expert) const {
    if (const size_t mark = name.find('#'); mark != std::string::npos) {
      name.replace(mark, 1, std::to_string(expert));
    }
    fail(source_.path, fmt::format("tensor {} is missing", in_quotes(name)),
         "save the whole model again, with the config.json that belongs to it");
  }

  View view_of(const Slot& slot, const Parts& parts) const {
    if (parts.empty()) fail_missing(slot.source_name, 0);
    View view = {.slice_weights = count_of(slot.shape), .shuffle = slot.shuffle};
    const auto& [first_expert, first] = *parts.begin();
    if (first_expert) {
      view.slice_weights /= slot.shape[0];
      for (uint64_t expert = 0; expert < slot.shape[0]; ++expert) {
        if (!parts.contains(expert)) fail_missing(slot.source_name, expert);
        checked(parts.at(expert), {slot.shape[1], slot.shape[2]});
        view.slices.push_back({parts.at(expert).tensor});
      }
    } else if (first.role == Role::StackedGateUp) {
      checked(first, {slot.shape[0], 2 * slot.shape[1], slot.shape[2]});
      view.slice_weights /= slot.shape[0];
      for (uint64_t expert = 0; expert < slot.shape[0]; ++expert) {
        view.slices.push_back(
            {first.tensor, (2 * expert + (first.is_second_half ? 1 : 0)) * view.slice_weights});
      }
    } else {
      checked(first, slot.shape);
      view.slices.push_back({first.tensor});
    }
    if (first.role == Role::Norm && design_.family.gguf.norms_add_one) {
      view.change = View::Change::AddOne;
    }
    if (first.role == Role::LogDecay) view.change = View::Change::NegatedExp;
    return view;
  }

  PlannedTensor fill(const std::string& name, const Slot& slot, const Parts& parts) const {
    View view = view_of(slot, parts);
    const auto type_of = [&](const View::Slice& slice) {
      return source_.tensors[slice.tensor].encoding().float_type;
    };
    const FloatType type = type_of(view.slices.front());
    // llama.cpp takes all but its matrices in FP32 only.
    const bool keeps_type =
        slot.shape.size() > 1 && !name.ends_with("ffn_gate_inp.weight") &&
        !name.ends_with("conv1d.weight") && type != FloatType::F64 &&
        std::ranges::all_of(view.slices, [&](const auto& slice) { return type_of(slice) == type; });
    return {described(name, slot.shape, keeps_type ? type : FloatType::F32), std::move(view)};
  }

  const checkpoint::Folder& source_;
  const Design& design_;
  std::map<std::string, Slot> slots_;
  std::map<std::string, Parts> found_;
  std::vector<std::string_view> left_out_;
};

}  // namespace

Metadata translate_settings(const checkpoint::Folder& source) { return Design(source).keys; }

std::vector<PlannedTensor> translate_tensors(const checkpoint::Folder& source) {
  const Design design(source);
  return Translation(source, design).tensors();
}

Metadata translate_metadata(const checkpoint::Folder& source, Notes& notes) {
  Design design(source);
  Translation translation(source, design);
  translation.tensors();  // Proves the vocabulary's size, before memory is taken for it.
  translation.note_left_out(notes);
  describe_tokenizer(source, design);
  notes.merge(design.notes);
  return std::move(design.keys);
}

}  // namespace tbq::gguf
