// A GGUF's keys. Values stay as they are stored, so that they pass through unchanged.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace tbq::gguf {

enum class ValueType : uint32_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

// 0 for strings, arrays and unknown types.
size_t size_of(ValueType type);

template <class T>
void append_number(std::string& bytes, T value) {
  bytes.resize(bytes.size() + sizeof value);
  store(&bytes[bytes.size() - sizeof value], value);
}

inline void append_string(std::string& bytes, std::string_view text) {
  append_number<uint64_t>(bytes, text.size());
  bytes += text;
}

struct Key {
  std::string name;
  ValueType type;
  std::string value;

  bool operator==(const Key&) const = default;
};

class Metadata {
 public:
  std::vector<Key> keys;

  const Key* find(std::string_view name) const;
  // An integer that is not negative; of an array, the first.
  std::optional<uint64_t> number(std::string_view name) const;
  // Each is empty where the key is missing or has another type.
  std::string_view text(std::string_view name) const;
  std::vector<std::string_view> texts(std::string_view name) const;

  // Each adds a key that must not be there yet. llama.cpp wants exactly these types.
  void add(std::string name, uint32_t value);
  void add(std::string name, float value);
  void add_flag(std::string name, bool value);
  void add_text(std::string name, std::string_view value);
  void add_texts(std::string name, std::span<const std::string> values);
  template <class T>
  void add_array(const std::string& name, ValueType type, const std::vector<T>& values) {
    const Bytes bytes = bytes_of(std::span(values));
    begin_array(name, type, values.size()).append(bytes.begin(), bytes.end());
  }

 private:
  std::string& begin_array(std::string name, ValueType type, uint64_t count);
};

}  // namespace tbq::gguf
