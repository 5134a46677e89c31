#include "formats/entry.hpp"

#include <fmt/format.h>

namespace tbq {

void Entry::reject_kind(std::string_view key, std::string_view wanted) const {
  reject(fmt::format("\"{}\" in its index entry is not {}", key, wanted));
}

const Json& Entry::field(std::string_view key) const {
  const auto found = object_.find(key);
  if (found == object_.end()) reject(fmt::format("its index entry has no \"{}\"", key));
  return *found;
}

uint64_t Entry::whole_number(const Json& value, std::string_view key) const {
  if (!value.is_number_unsigned()) reject_kind(key, "a whole number of 64 bits");
  return value;
}

std::vector<uint64_t> Entry::numbers(std::string_view key) const {
  const Json& list = field(key);
  if (!list.is_array()) reject_kind(key, "a list");
  std::vector<uint64_t> values;
  values.reserve(list.size());
  for (const Json& value : list) values.push_back(whole_number(value, key));
  return values;
}

const std::string& Entry::text(std::string_view key) const {
  const Json& value = field(key);
  if (!is_text(value)) reject_kind(key, "a string");
  return value.get_ref<const std::string&>();
}

}  // namespace tbq
