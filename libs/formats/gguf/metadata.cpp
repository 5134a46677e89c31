#include "formats/gguf/metadata.hpp"

#include <algorithm>
#include <array>

namespace tbq::gguf {
namespace {

// An array starts with its elements' type and their count.
constexpr size_t kArrayHead = sizeof(ValueType) + sizeof(uint64_t);

}  // namespace

size_t size_of(ValueType type) {
  constexpr std::array<size_t, 13> kSizes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  return static_cast<size_t>(type) < kSizes.size() ? kSizes[static_cast<size_t>(type)] : 0;
}

const Key* Metadata::find(std::string_view name) const {
  const auto found = std::ranges::find(keys, name, &Key::name);
  return found == keys.end() ? nullptr : &*found;
}

std::optional<uint64_t> Metadata::number(std::string_view name) const {
  using enum ValueType;
  const Key* key = find(name);
  if (key == nullptr) return std::nullopt;
  const ValueType type = key->type == Array ? load<ValueType>(key->value.data()) : key->type;
  const std::string value = key->value.substr(key->type == Array ? kArrayHead : 0, size_of(type));
  const bool is_signed = type == I8 || type == I16 || type == I32 || type == I64;
  if (value.empty() || type == F32 || type == F64 || (is_signed && (value.back() & 0x80) != 0)) {
    return std::nullopt;
  }
  return load<uint64_t>((value + std::string(sizeof(uint64_t), '\0')).data());
}

std::string_view Metadata::text(std::string_view name) const {
  const Key* key = find(name);
  if (key == nullptr || key->type != ValueType::String) return {};
  return std::string_view(key->value).substr(sizeof(uint64_t));
}

std::vector<std::string_view> Metadata::texts(std::string_view name) const {
  const Key* key = find(name);
  std::vector<std::string_view> found;
  if (key == nullptr || key->type != ValueType::Array ||
      load<ValueType>(key->value.data()) != ValueType::String) {
    return found;
  }
  for (auto rest = std::string_view(key->value).substr(kArrayHead); !rest.empty();) {
    found.push_back(rest.substr(sizeof(uint64_t), load<uint64_t>(rest.data())));
    rest.remove_prefix(sizeof(uint64_t) + found.back().size());
  }
  return found;
}

void Metadata::add(std::string name, uint32_t value) {
  append_number(keys.emplace_back(Key{std::move(name), ValueType::U32}).value, value);
}

void Metadata::add(std::string name, float value) {
  append_number(keys.emplace_back(Key{std::move(name), ValueType::F32}).value, value);
}

void Metadata::add_flag(std::string name, bool value) {
  append_number(keys.emplace_back(Key{std::move(name), ValueType::Bool}).value, value);
}

void Metadata::add_text(std::string name, std::string_view value) {
  append_string(keys.emplace_back(Key{std::move(name), ValueType::String}).value, value);
}

void Metadata::add_texts(std::string name, std::span<const std::string> values) {
  std::string& bytes = begin_array(std::move(name), ValueType::String, values.size());
  for (const std::string& value : values) append_string(bytes, value);
}

std::string& Metadata::begin_array(std::string name, ValueType type, uint64_t count) {
  std::string& bytes = keys.emplace_back(Key{std::move(name), ValueType::Array}).value;
  append_number(bytes, type);
  append_number(bytes, count);
  return bytes;
}

}  // namespace tbq::gguf
