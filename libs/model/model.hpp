// A model's index, in the same terms for every format. Each format adds what only it needs.
#pragma once

#include <map>

#include "io/access.hpp"
#include "model/recipe_text.hpp"
#include "model/tensor.hpp"

namespace tbq {

class Format;

struct SourceFile {
  fs::path path;
  std::string name;  // Within the model's folder; empty if the model is this file.
  Stamp stamp;
};

struct Model {
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  fs::path path;
  const Format* format = nullptr;
  std::vector<SourceFile> files;  // Those that extents refer to come first.
  std::vector<Stamp> folders;     // Its own, whose permissions guard those files.
  std::vector<Tensor> tensors;
  bool has_own_order = true;  // If not, listings sort the tensors by name.

  // Of tb-quant's own outputs.
  std::optional<RecipeText> recipe;
  std::string
      source_hash;  // Of a calibrated one, whose codes cannot show what they were made from.
  std::vector<std::string> faults;  // Damage that does not keep the model from opening.
  // What was written into its folder, by printable name, with a hash unless it holds tensors.
  std::map<std::string, std::string> written_files;

  bool is_quantized() const;
  uint64_t size() const;
  // The most that an output made from it may allow.
  Access access() const;
  // Indexes into `tensors`.
  std::vector<size_t> listing_order() const;
  // The written files that are now missing or different. Reads them.
  std::vector<std::string> altered_files() const;
};

// Orders names with their numbers by value.
bool precedes(const std::string& a, const std::string& b);

}  // namespace tbq
