#pragma once

#include <optional>

#include "model/model.hpp"

namespace tbq::checkpoint {

// The file's text, saying that the model is quantized and how. Nothing unless it is a model card
// that can be edited. `id` is the source's on the Hub, or "".
std::optional<std::string> quantized_card(const SourceFile& file, const RecipeText& recipe,
                                          const std::string& id);

// The ID of a source that lies in the Hub cache, or "".
std::string base_model_at(const fs::path& folder);
// The ID that one of our cards names, or "".
std::string base_model_in(const fs::path& card);

}  // namespace tbq::checkpoint
