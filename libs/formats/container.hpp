// The one interface behind which each file format lives.
#pragma once

#include <memory>
#include <span>

#include "formats/layout.hpp"

namespace tbq {

class Container {
 public:
  virtual ~Container() = default;

  virtual const Model& model() const = 0;

  // This model in the same format, with one new storage for each tensor. With a recipe the output
  // records it and has checksums; without one it is a plain floating-point model.
  virtual Layout lay_out(std::span<const Storage> storages,
                         const std::optional<RecipeRecord>& recipe) const = 0;
};

// Reads and checks the index, but no weights. The content decides the format, not the name.
std::unique_ptr<Container> open_container(const fs::path& path);

}  // namespace tbq
