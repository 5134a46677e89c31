// A checkpoint in llama.cpp's terms. See docs/gguf.md, "From a checkpoint".
#pragma once

#include "formats/checkpoint/checkpoint.hpp"
#include "formats/gguf/metadata.hpp"

namespace tbq::gguf {

// Each throws for a checkpoint that llama.cpp would refuse, or run with other results.

// The keys that describe the architecture.
Metadata translate_settings(const checkpoint::Folder& source);
std::vector<PlannedTensor> translate_tensors(const checkpoint::Folder& source);
// Those keys and the tokenizer's. The notes also say which tensors are left out.
Metadata translate_metadata(const checkpoint::Folder& source, Notes& notes);

}  // namespace tbq::gguf
