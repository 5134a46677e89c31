#include "base/text.hpp"
#include "formats/gguf/parts.hpp"
#include "formats/gguf/policy.hpp"
#include "formats/gguf/presets.hpp"
#include "formats/gguf/translate/translate.hpp"

namespace tbq {
namespace gguf {
namespace {

void require_model(const File& file) {
  const std::string_view type = file.metadata.text("general.type");
  const char* other = nullptr;
  if (file.tensors.empty()) other = "a vocabulary without weights";
  if (type == "imatrix") other = "an importance matrix";
  if (type == "adapter" || file.metadata.text("general.architecture") == "controlvector") {
    other = "an adapter";
  }
  if (other != nullptr) {
    fail(file.path, std::string("it is ") + other + ", not a model",
         "give the model's F16, BF16 or F32 file", Cause::Inapplicable);
  }
  if (file.metadata.text("general.architecture").empty()) {
    fail_damaged(file.path, "it has no \"general.architecture\"");
  }
}

class GgufFormat final : public Format {
 public:
  GgufFormat()
      : Format({"gguf",
                ".gguf",
                dtype_names(),
                {{.dtype = "q4_k_m", .method = Method::Mse}},
                /*has_presets=*/true}) {}

  bool recognises(std::string_view head) const override { return head.starts_with(kMagic); }

  std::unique_ptr<Model> open(const fs::path& path, ExtraFiles /*extra*/) const override {
    return read(path);
  }

  std::vector<Sighting> search(const fs::path& folder, const Listing& entries) const override {
    return sight(folder, entries);
  }

  std::vector<SourceFile> files_of(const fs::path& path, ExtraFiles /*extra*/) const override {
    std::vector<SourceFile> files;
    for (const fs::path& part : parts_by_name(path)) {
      const std::optional<Stamp> stamp = stamp_of(part);
      if (!stamp) fail(part, "this file is missing", "download or copy it into this folder");
      files.push_back({part, part.filename(), *stamp});
    }
    return files;
  }

  bool can_be_made_from(const Format& source) const override {
    return &source == this || &source == &checkpoint_format();
  }

  // In llama-quantize's order, which its presets count by.
  std::vector<PlannedTensor> tensors_for(const Model& source) const override {
    std::vector<PlannedTensor> tensors = as_folder(source) != nullptr
                                             ? translate_tensors(*as_folder(source))
                                             : mirror_tensors(source);
    std::ranges::sort(tensors, {}, [](const PlannedTensor& planned) {
      return std::pair(layer_of(planned.tensor.name), std::string_view(planned.tensor.name));
    });
    return tensors;
  }

  std::unique_ptr<Policy> policy(const Model& source, const Recipe& recipe) const override {
    if (const auto* folder = as_folder(source)) {
      return gguf::policy(translate_settings(*folder), source.path, recipe);
    }
    const auto& file = dynamic_cast<const File&>(source);
    require_model(file);
    Metadata settings;
    std::ranges::copy_if(file.metadata.keys, std::back_inserter(settings.keys),
                         [](const Key& key) { return !key.name.starts_with("tokenizer."); });
    return gguf::policy(std::move(settings), source.path, recipe);
  }

  void lay_out(const Model& source, Plan& plan) const override {
    gguf::lay_out(description_of(source, plan.notes), source.path, plan);
  }

  std::string first_difference(const Model& output, const Model& source) const override {
    Notes unheard;
    return description_of(output, unheard).keys == description_of(source, unheard).keys
               ? ""
               : "its metadata differs";
  }

 private:
  static const checkpoint::Folder* as_folder(const Model& model) {
    return dynamic_cast<const checkpoint::Folder*>(&model);
  }

  static Metadata description_of(const Model& model, Notes& notes) {
    if (const auto* folder = as_folder(model)) return translate_metadata(*folder, notes);
    return description_in(dynamic_cast<const File&>(model).metadata);
  }
};

}  // namespace
}  // namespace gguf

const Format& gguf_format() {
  static const gguf::GgufFormat kFormat;
  return kFormat;
}

}  // namespace tbq
