#pragma once

#include <cstring>
#include <filesystem>
#include <map>
#include <string>

namespace test {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path);
// Creates the folders above it.
void write_file(const fs::path& path, const std::string& content);

// Every file under a folder, by its relative name, except for a batch's records.
std::map<std::string, std::string> read_tree(const fs::path& root);
size_t count_temporaries(const fs::path& root);

template <class T>
T number_at(const std::string& bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.substr(offset, sizeof value).c_str(), sizeof value);
  return value;
}

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace test
