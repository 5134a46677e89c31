#pragma once

#include "formats/gguf/gguf.hpp"

namespace tbq::gguf {

// `settings` needs only the keys that describe the architecture.
std::unique_ptr<Policy> policy(Metadata settings, const fs::path& source, const Recipe& recipe);

}  // namespace tbq::gguf
