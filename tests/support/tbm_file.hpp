// Writes and reads .tbm files without the product's code.
#pragma once

#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/reference.hpp"

namespace test {

using Json = nlohmann::json;

struct Blob {
  Json entry;
  std::string payload;  // Between header and masks.
  std::string masks;

  Codes codes() const;
  Floats decoded() const;
  std::string header() const;
};

Blob dense(const std::string& name, const std::vector<uint64_t>& shape, const Floats& weights,
           const std::string& type = "fp32");
Blob random_matrix(const std::string& name, uint64_t rows, uint64_t columns, uint64_t seed = 1,
                   const std::string& type = "fp32");
Blob sparse_matrix(const std::string& name, uint64_t rows, uint64_t columns, uint64_t seed = 1);

struct TbmFile {
  std::vector<Blob> blobs;
  Json index = {{"architecture", "llama"}};  // Without its tensors.

  static TbmFile parse(const std::string& bytes);
  static TbmFile read(const fs::path& path) { return parse(read_file(path)); }
  // `gap` bytes go before each blob.
  std::string bytes(size_t gap = 0) const;
  void write(const fs::path& path) const { write_file(path, bytes()); }
  const Blob& operator[](const std::string& name) const;
};

// A file with its index changed and its blobs left alone.
std::string with_index(const std::string& file, const std::function<void(Json&)>& change);
std::string with_index_text(const std::string& file, const std::string& text);

// One Llama-style block, 2:4 pruned in part, of about 40 * width^2 bytes.
TbmFile small_llama(uint64_t width = 64, uint64_t seed = 1);

}  // namespace test
