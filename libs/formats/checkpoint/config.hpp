// A text model's config.json as transformers reads it, with its class's defaults.
#pragma once

#include "formats/checkpoint/checkpoint.hpp"

namespace tbq::checkpoint {

// The words of an error about a setting that whatever runs the model does not have.
struct Refusal {
  std::string_view opening;  // Before the setting.
  std::string_view runner;
  std::string_view way_out;
};

// One JSON object of settings. Each getter throws for a value of the wrong kind.
class Config {
 public:
  Config(fs::path file, Json values, Refusal refusal)
      : file_(std::move(file)), values_(std::move(values)), refusal_(refusal) {}
  static Config of(const Folder& source, const Architecture& family, Refusal refusal);

  Config with(Json values) const { return {file_, std::move(values), refusal_}; }
  const Json& operator[](std::string_view key) const { return member(values_, key); }
  bool has(std::string_view key) const { return !(*this)[key].is_null(); }

  // Both are positive, unless they equal the fallback for a missing or null setting.
  uint32_t count(std::string_view key, std::optional<uint32_t> fallback = {}) const;
  double real(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key) const;
  std::vector<float> reals(std::string_view key, size_t size) const;

  // Whether each layer attends to all positions, if "layer_types" says so.
  std::optional<std::vector<bool>> full_layers() const;
  // Whether the activation is the one that Gemma has, or else the one that Llama has.
  void require_usual_activation(bool is_gemma) const;

  // `why` follows the runner's name.
  void require(bool is_expressible, std::string_view key, std::string_view why,
               std::string_view way_out = "") const;
  [[noreturn]] void fail_value(std::string_view key, std::string_view wanted) const;

 private:
  std::string shown(std::string_view key) const;

  fs::path file_;
  Json values_;
  Refusal refusal_;
};

}  // namespace tbq::checkpoint
