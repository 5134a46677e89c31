// Where every byte of an output goes, known before any weight is read.
#pragma once

#include "formats/model.hpp"

namespace tbq {

struct PlacedTensor {
  Tensor tensor;
  std::string header;        // The start of tensor.header; zeros fill the rest.
  uint64_t padding = 0;      // Zeros just before the header.
  uint64_t checksum_at = 0;  // Where its 16 hex digits go in the file's text.
};

struct PlacedFile {
  std::string name;  // Within the output folder; empty if the output is this file.
  uint64_t size = 0;
  std::string text;  // The file's index, or all of a file without tensors.
  uint64_t text_offset = 0;
  std::optional<uint32_t> copy_of;  // An index into Model::files.
};

struct Layout {
  std::vector<PlacedTensor> tensors;  // In the order of the source's, and so file by file.
  std::vector<PlacedFile> files;
  bool has_checksums = false;

  uint64_t size() const {
    uint64_t total = 0;
    for (const PlacedFile& file : files) total = add_sizes(total, file.size);
    return total;
  }
};

// The source tensor in its new storage, with sizes but no offsets yet.
PlacedTensor stored_as(const Tensor& source, const Storage& storage);

// Appends `"key":"0000000000000000"` to an index and notes where the digits are.
void append_checksum_slot(std::string& text, std::string_view key, PlacedTensor& placed);

}  // namespace tbq
