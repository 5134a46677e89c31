#pragma once

#include <optional>

#include "model/model.hpp"

namespace tbq::checkpoint {

// The file's text, saying that the model is quantized and how. Nothing unless it is a model card
// that can be edited.
std::optional<std::string> quantized_card(const SourceFile& file, const RecipeText& recipe);

}  // namespace tbq::checkpoint
