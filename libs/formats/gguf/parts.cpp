#include "formats/gguf/parts.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "formats/signature.hpp"

namespace tbq::gguf {
namespace {

struct SplitName {
  std::string stem;
  unsigned count = 0;
  std::string ending;

  std::string part(unsigned number) const {
    return fmt::format("{}-{:05}-of-{:05}{}", stem, number, count, ending);
  }
};

std::optional<SplitName> split_name(const std::string& name) {
  static const RE2 kSplit(R"((?s)(.+)-(\d{5})-of-(\d{5})((?i)\.gguf))", RE2::Latin1);
  SplitName split;
  unsigned number = 0;
  const bool fits = RE2::FullMatch(name, kSplit, &split.stem, &number, &split.count, &split.ending);
  return fits && 1 <= number && number <= split.count ? std::optional(split) : std::nullopt;
}

}  // namespace

std::vector<fs::path> parts_by_name(const fs::path& path) {
  const std::optional<SplitName> split = split_name(path.filename());
  if (!split) return {path};
  std::vector<fs::path> parts;
  for (unsigned number = 1; number <= split->count; ++number) {
    parts.push_back(path.parent_path() / split->part(number));
  }
  return parts;
}

std::vector<Sighting> sight(const fs::path& folder, const Listing& entries) {
  std::map<std::string, Sighting> by_name;
  for (const fs::directory_entry& entry : entries) {
    if (!is_file_named(entry, ".gguf")) continue;
    const std::optional<SplitName> split = split_name(entry.path().filename());
    const std::string name = split ? split->part(1) : entry.path().filename().native();
    Sighting& sighting = by_name[name];
    sighting = {.name = name,
                .size = sighting.size + size_or_zero(entry),
                .may_be_export = true,
                .output_name = split ? split->stem + split->ending : ""};
  }
  std::vector<Sighting> found;
  for (auto& [name, sighting] : by_name) {
    if (by_name.contains(sighting.output_name)) {
      sighting.refusal = error_in(folder / name, "its output is that of " + sighting.output_name,
                                  "rename it if it is another model", Cause::Inapplicable);
    }
    found.push_back(sighting);
  }
  return found;
}

}  // namespace tbq::gguf
