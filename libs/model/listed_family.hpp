// A short way to write an Architecture. Lists are words with spaces between them.
#pragma once

#include "model/architecture.hpp"

namespace tbq {

struct ListedFamily {
  enum class Kind : uint8_t { Encoder, Generator, TiedGenerator };

  std::string_view model_types;
  Kind kind;
  std::string_view base;
  std::string_view layers;  // Here and below, "a=b" is a on disk and b once it is loaded.
  std::string_view embedding;
  std::string_view outer_modules;
  // Every layer has the first list's modules, and all or none of each other list's.
  // "*" marks the linear layers to quantize, and "#" stands for an expert's number.
  std::vector<std::string_view> layer_modules;

  // One for each type.
  std::vector<Architecture> expanded() const;
};

std::vector<ListedFamily> listed_families();

}  // namespace tbq
