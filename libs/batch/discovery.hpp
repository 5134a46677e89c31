// Finds the models under a folder, and names their outputs.
#pragma once

#include "engine/events.hpp"

namespace tbq {

// The output of a checkpoint whose own place in the tree must stay a plain folder.
inline constexpr const char* kOuterCheckpointName = "_model";

// Sorted by name. A file or folder that cannot be examined is listed too, to fail in its turn.
std::vector<Request> find_models(const fs::path& source, const fs::path& output,
                                 Observer& observer);

// Every file that a model's output depends on.
std::vector<SourceFile> files_of_model(const fs::path& model);

}  // namespace tbq
