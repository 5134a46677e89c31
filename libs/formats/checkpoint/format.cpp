#include "formats/checkpoint/checkpoint.hpp"
#include "formats/checkpoint/float_layouts.hpp"
#include "formats/checkpoint/folder.hpp"

namespace tbq {
namespace {

using checkpoint::Folder;

Format::Traits checkpoint_traits() {
  Format::Traits traits = {
      "checkpoint", "", {"int4", "int8"}, {{"int4", false, Grouping(), Method::Mse}}};
  for (const checkpoint::FloatLayout& layout : checkpoint::float_layouts()) {
    traits.defaults.methods[traits.dtypes.emplace_back(layout.name)] = layout.default_method;
  }
  return traits;
}

class CheckpointFormat final : public Format {
 public:
  CheckpointFormat() : Format(checkpoint_traits()) {}

  // A header length below 2^32, then JSON.
  bool recognises(std::string_view head) const override {
    return head.size() > 8 && head.substr(4, 5) == std::string_view("\0\0\0\0{", 5) &&
           !head.starts_with("TB01") && !head.starts_with("GGUF");
  }

  std::unique_ptr<Model> open(const fs::path& path, ExtraFiles extra) const override {
    return checkpoint::read(path, extra);
  }

  // One without a config.json is not even listed.
  bool is_own_folder(const fs::path& folder) const override {
    return stamp_of(folder / checkpoint::kConfigName) &&
           checkpoint::holds_weights(list_folder(folder));
  }

  std::vector<Sighting> search(const fs::path& folder, const Listing& entries) const override {
    std::optional<Sighting> found = checkpoint::sight(folder, entries);
    return found ? std::vector{std::move(*found)} : std::vector<Sighting>();
  }

  std::vector<SourceFile> files_of(const fs::path& path, ExtraFiles extra) const override {
    return checkpoint::survey_folder(path, extra).all();
  }

  std::vector<PlannedTensor> tensors_for(const Model& source) const override {
    return mirror_tensors(source);
  }

  std::unique_ptr<Policy> policy(const Model& source, const Recipe& /*recipe*/) const override {
    return checkpoint::policy(dynamic_cast<const Folder&>(source));
  }

  void lay_out(const Model& source, Plan& plan) const override {
    checkpoint::lay_out(dynamic_cast<const Folder&>(source), plan);
  }

  std::string first_difference(const Model& output, const Model& source) const override {
    return checkpoint::first_difference(dynamic_cast<const Folder&>(output),
                                        dynamic_cast<const Folder&>(source));
  }
};

}  // namespace

const Format& checkpoint_format() {
  static const CheckpointFormat kFormat;
  return kFormat;
}

}  // namespace tbq
