#pragma once

#include "base/error.hpp"

namespace tbq {

// Gives `fresh` the name `target`, in one step where the file system can. What had that name ends
// up under `fresh` or `aside`. After an error, `target` is as it was.
void replace_folder(const fs::path& fresh, const fs::path& target, const fs::path& aside);

}  // namespace tbq
