// Writes, reads and decodes GGUF without the product's code.
#pragma once

#include <map>

#include "support/files.hpp"
#include "support/reference.hpp"

namespace test {

struct GgufType {
  uint32_t id;
  size_t weights;
  size_t bytes;
};
const std::map<std::string, GgufType>& gguf_types();

// One weight at a time.
Floats decode_blocks(const std::string& type, const std::string& bytes);
// For the types that have one.
std::string closed_form(const std::string& type, const Floats& weights);

struct GgufTensor {
  std::string name;
  std::vector<uint64_t> shape;  // Outermost first.
  std::string type;
  std::string data;

  Floats decoded() const { return decode_blocks(type, data); }
  bool operator==(const GgufTensor&) const = default;
};

GgufTensor gguf_tensor(const std::string& name, const std::vector<uint64_t>& shape,
                       const Floats& weights, const std::string& type = "fp16");

// Values with their type in front.
std::string gguf_text(const std::string& text);
std::string gguf_u32(uint32_t value);

struct GgufFile {
  std::map<std::string, std::string> keys;
  std::vector<GgufTensor> tensors;

  // Throws unless the data is aligned and padded as llama.cpp requires.
  static GgufFile read(const fs::path& path);
  std::string bytes() const;
  void write(const fs::path& path) const { write_file(path, bytes()); }
  // As STEM-00001-of-0000N.gguf and so on.
  void write_split(const std::string& stem, uint16_t parts) const;
  GgufTensor& operator[](const std::string& name);
};

GgufFile gguf_llama(uint32_t layers = 2, uint64_t width = 256, uint64_t seed = 1);

// Sums of squares for each tensor's columns, in llama-imatrix's two forms.
using ImportanceEntries = std::map<std::string, Floats>;
GgufFile imatrix_gguf(const ImportanceEntries& entries, size_t columns);
std::string imatrix_dat(const ImportanceEntries& entries);

}  // namespace test
