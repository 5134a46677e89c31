// The names of a split model's files: NAME-00001-of-00003.gguf and so on.
#pragma once

#include "formats/format.hpp"

namespace tbq::gguf {

// All that belong with this one, whether they exist or not; itself alone if it is not named so.
std::vector<fs::path> parts_by_name(const fs::path& path);

// One for each whole or split model among the entries.
std::vector<Sighting> sight(const fs::path& folder, const Listing& entries);

}  // namespace tbq::gguf
