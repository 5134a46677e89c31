#include "model/model.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/text.hpp"
#include "io/input_file.hpp"

namespace tbq {

bool Model::is_quantized() const { return std::ranges::any_of(tensors, &Tensor::holds_codes); }

uint64_t Model::size() const {
  uint64_t total = 0;
  for (const SourceFile& file : files) total += file.stamp.size;
  return total;
}

Access Model::access() const {
  Access access;
  for (const SourceFile& file : files) access.limit_to(file.stamp);
  for (const Stamp& folder : folders) access.limit_to(folder);
  return access;
}

std::vector<size_t> Model::listing_order() const {
  std::vector<size_t> order(tensors.size());
  std::ranges::iota(order, 0);
  if (has_own_order) return order;
  std::ranges::stable_sort(order, precedes,
                           [&](size_t index) -> auto& { return tensors[index].name; });
  return order;
}

std::vector<std::string> Model::altered_files() const {
  // The listing gives the paths. Names from the record never become any.
  std::map<std::string, std::string> unseen = written_files;
  for (const SourceFile& file : files) {
    const auto written = unseen.find(printable(file.name));
    if (written == unseen.end()) continue;
    if (written->second.empty() || written->second == hex16(InputFile(file.path).content_hash())) {
      unseen.erase(written);
    }
  }
  std::vector<std::string> names;
  names.reserve(unseen.size());
  for (const auto& [name, hash] : unseen) names.push_back(name);
  return names;
}

bool precedes(const std::string& a, const std::string& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

}  // namespace tbq
