// A text model's config.json as transformers reads it, with its class's defaults.
#pragma once

#include "formats/checkpoint/checkpoint.hpp"

namespace tbq::gguf {

// One JSON object of settings. Each getter throws for a value of the wrong kind.
class Config {
 public:
  Config(fs::path file, Json values) : file_(std::move(file)), values_(std::move(values)) {}
  static Config of(const checkpoint::Folder& source, const Architecture& family);

  Config with(Json values) const { return {file_, std::move(values)}; }
  const Json& operator[](std::string_view key) const { return member(values_, key); }
  bool has(std::string_view key) const { return !(*this)[key].is_null(); }

  // Both are positive, unless they equal the fallback for a missing or null setting.
  uint32_t count(std::string_view key, std::optional<uint32_t> fallback = {}) const;
  double real(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key) const;
  std::vector<float> reals(std::string_view key, size_t size) const;

  // `why` completes "llama.cpp ...".
  void require(
      bool is_expressible, std::string_view key, std::string_view why,
      std::string_view way_out = "quantize it to a checkpoint, or run it in transformers") const;
  [[noreturn]] void fail_value(std::string_view key, std::string_view wanted) const;

 private:
  std::string shown(std::string_view key) const;

  fs::path file_;
  Json values_;
};

}  // namespace tbq::gguf
