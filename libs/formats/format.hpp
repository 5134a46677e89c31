// The one interface behind which each container lives.
#pragma once

#include <memory>

#include "io/paths.hpp"
#include "plan/policy.hpp"
#include "plan/recipe.hpp"

namespace tbq {

// Globs for files of a model's folder that count as part of it, beyond those that its format knows.
using ExtraFiles = std::span<const std::string>;

// What a search of a folder came upon.
struct Sighting {
  std::string name;  // Within the folder; empty for the folder itself.
  uint64_t size = 0;
  // For what is meant as a model, but has no weights that we read.
  std::optional<Error> refusal;
  // Inside another model's folder it is taken for an export of that, and passed over.
  bool may_be_export = false;
  std::vector<std::string> own_folders;  // Which are not to be searched.
  std::string output_name;               // If that is not `name`.
};

class Format {
 public:
  struct Traits {
    std::string name;
    std::string extension;  // Empty if a model is a folder.
    std::vector<std::string> dtypes;
    Defaults defaults;
    bool has_presets = false;  // And so takes --pure, --imatrix and --max-size.
  };

  explicit Format(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Format() = default;

  const Traits& traits() const { return traits_; }
  const std::string& name() const { return traits_.name; }
  bool is_folder() const { return traits_.extension.empty(); }

  // Reading.

  // By a file's first bytes.
  virtual bool recognises(std::string_view head) const = 0;
  // Reads and checks the index, but no weights.
  virtual std::unique_ptr<Model> open(const fs::path& path, ExtraFiles extra) const = 0;
  // For a format whose models are folders: whether this is one, even a broken one.
  virtual bool is_own_folder(const fs::path& /*folder*/) const { return false; }
  // The next two open no model.
  virtual std::vector<Sighting> search(const fs::path& folder, const Listing& entries) const = 0;
  // Every file that an output depends on.
  virtual std::vector<SourceFile> files_of(const fs::path& path, ExtraFiles extra) const;

  // Writing.

  virtual bool can_be_made_from(const Format& source) const { return &source == this; }
  // The tensors of this format's version of the model, in order, as they are if they are kept.
  virtual std::vector<PlannedTensor> tensors_for(const Model& source) const = 0;
  // Throws for a model or recipe that it cannot serve. The arguments must outlive the policy.
  virtual std::unique_ptr<Policy> policy(const Model& source, const Recipe& recipe) const = 0;
  // Gives every tensor its place, and the plan its files.
  virtual void lay_out(const Model& source, Plan& plan) const = 0;
  // What in one of our outputs, apart from the weights, the source would not give again; or "".
  virtual std::string first_difference(const Model& output, const Model& source) const = 0;

 private:
  Traits traits_;
};

// The registry.
std::span<const Format* const> formats();
// Throws a usage error.
const Format& format_named(std::string_view name);
// Those of all formats.
std::span<const std::string> known_dtypes();

void require_convertible(const Format& from, const Format& to, const fs::path& source);
// The one that is asked for, or else one that the output is named like, or else the source's.
// Throws if the one asked for cannot be made from the source.
const Format& output_format(const Model& source, const fs::path& output, const Format* asked);

// Throws a usage error for a wrong setting. Reads the importance matrix.
Recipe make_recipe(const RecipeText& text);
// Throws if the recipe is for another format.
void require_applicable(const Recipe& recipe, const Format& format, const fs::path& source);

// The view of the source for each of a conversion's tensors. Throws if it has other tensors.
std::vector<View> views_of_source(const Model& model, const Model& source);

// Whether a folder, which may not exist, is a model itself.
bool is_model_folder(const fs::path& folder);

// For one that a user names, which may be by its ID in the Hub cache.
std::unique_ptr<Model> open_named_model(const fs::path& name, ExtraFiles extra = {});
// The content decides the format, not the name.
std::unique_ptr<Model> open_model(const fs::path& path, ExtraFiles extra = {});

}  // namespace tbq
