// The tensors that llama.cpp expects of a design.
#pragma once

#include "formats/gguf/translate/design.hpp"

namespace tbq::gguf {

struct Slot {
  std::vector<uint64_t> shape;
  View::Shuffle shuffle;
  std::string source_name;  // For messages.
};

// By GGUF name. The output head is among them, though it may be tied.
std::map<std::string, Slot> slots_of(const Design& design);

std::string gguf_name(std::optional<uint64_t> layer, std::string_view stem, std::string_view leaf);

}  // namespace tbq::gguf
