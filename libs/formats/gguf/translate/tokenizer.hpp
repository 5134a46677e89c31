#pragma once

#include "formats/gguf/translate/design.hpp"

namespace tbq::gguf {

// Adds the keys for the vocabulary, the special tokens and the chat templates.
void describe_tokenizer(const checkpoint::Folder& source, Design& design);

}  // namespace tbq::gguf
