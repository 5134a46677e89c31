#include "support/files.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace test {

std::string read_file(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void write_file(const fs::path& path, const std::string& content) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

std::map<std::string, std::string> read_tree(const fs::path& root) {
  if (fs::is_regular_file(root)) return {{"", read_file(root)}};
  std::map<std::string, std::string> tree;
  if (!fs::exists(root)) return tree;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    const std::string name = entry.path().lexically_relative(root);
    if (!name.contains(".tb-quant") && entry.is_regular_file()) {
      tree[name] = read_file(entry);
    }
  }
  return tree;
}

size_t count_temporaries(const fs::path& root) {
  return static_cast<size_t>(
      std::ranges::count_if(fs::recursive_directory_iterator(root), [](const auto& entry) {
        return entry.path().filename().string().starts_with(".tb-quant-");
      }));
}

}  // namespace test
