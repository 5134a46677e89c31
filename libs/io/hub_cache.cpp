#include "io/hub_cache.hpp"

#include <re2/re2.h>

#include <fstream>
#include <iomanip>

namespace tbq {
namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path cache_folder() {
  for (const auto& [name, within] : {std::pair("HF_HUB_CACHE", ""),
                                     {"HUGGINGFACE_HUB_CACHE", ""},
                                     {"HF_HOME", "hub"},
                                     {"XDG_CACHE_HOME", "huggingface/hub"}}) {
    std::string folder = variable(name);
    if (folder.starts_with("~/")) folder.replace(0, 1, variable("HOME"));
    if (!folder.empty()) return fs::path(folder) / within;
  }
  return fs::path(variable("HOME")) / ".cache/huggingface/hub";
}

// "" unless the file holds a plain name, which cannot lead out of the cache.
std::string main_revision(const fs::path& repository) {
  static const RE2 kName(R"(\w+)");
  std::string revision;
  std::error_code ignored;
  if (!fs::is_regular_file(repository / "refs/main", ignored)) return "";
  std::ifstream(repository / "refs/main") >> std::setw(100) >> revision;
  return RE2::FullMatch(revision, kName) ? revision : "";
}

}  // namespace

fs::path find_cached(const fs::path& name) {
  std::error_code ignored;
  if (fs::symlink_status(name, ignored).type() != fs::file_type::not_found) return name;
  static const RE2 kId(R"((\w[\w.-]*)/(\w[\w.-]*))");
  std::string owner;
  std::string model;
  if (!RE2::FullMatch(name.native(), kId, &owner, &model)) return name;
  const fs::path repository = cache_folder() / ("models--" + owner + "--" + model);
  const std::string revision = main_revision(repository);
  if (fs::path snapshot = repository / "snapshots" / revision;
      !revision.empty() && fs::is_directory(snapshot, ignored)) {
    return snapshot;
  }
  fail(name,
       "no such file or folder, and no model of that name in the Hub cache " +
           cache_folder().native(),
       "check the path, or run 'hf download " + name.native() + "' first");
}

std::string hub_id_of(const fs::path& path) {
  std::error_code ignored;
  const std::string whole = fs::absolute(path, ignored).lexically_normal();
  if (!whole.contains("/snapshots/")) return "";
  static const RE2 kSnapshot(R"((?s)(.*/models--([\w.-]+))/snapshots/(\w+)(/.*?)??/?)",
                             RE2::Latin1);
  std::string repository, id, revision, within;
  if (!RE2::FullMatch(whole, kSnapshot, &repository, &id, &revision, &within)) return "";
  RE2::Replace(&id, "--", "/");
  return id + (revision == main_revision(repository) ? "" : '@' + revision) + within;
}

}  // namespace tbq
