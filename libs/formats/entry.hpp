// Typed access to one tensor's entry in a JSON index, with errors that name file and tensor.
#pragma once

#include "base/json.hpp"
#include "model/tensor.hpp"

namespace tbq {

class Entry {
 public:
  Entry(const Json& object, const fs::path& file, std::string_view tensor)
      : object_(object), file_(file), tensor_(tensor) {}

  std::string_view tensor() const { return tensor_; }
  bool has(std::string_view key) const { return object_.contains(key); }
  uint64_t number(std::string_view key) const { return whole_number(field(key), key); }
  uint64_t number_or(std::string_view key, uint64_t absent) const {
    return has(key) ? number(key) : absent;
  }
  std::vector<uint64_t> numbers(std::string_view key) const;
  const std::string& text(std::string_view key) const;

  [[noreturn]] void reject(std::string_view problem) const { fail_tensor(file_, tensor_, problem); }

 private:
  const Json& field(std::string_view key) const;
  uint64_t whole_number(const Json& value, std::string_view key) const;
  [[noreturn]] void reject_kind(std::string_view key, std::string_view wanted) const;

  const Json& object_;
  const fs::path& file_;
  std::string_view tensor_;
};

}  // namespace tbq
