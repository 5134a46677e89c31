#include "io/paths.hpp"

#include <algorithm>

#include "base/cancel.hpp"

namespace tbq {

fs::path resolve(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path resolved = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks; ++links) {
    resolved = fs::weakly_canonical(resolved, error);
    if (error) fail_system(path, "follow the path", error.value());
    if (!resolved.has_filename()) resolved = resolved.parent_path();
    // That stops at a link whose target does not exist yet.
    fs::path known = resolved;
    while (fs::symlink_status(known, error).type() == fs::file_type::not_found) {
      known = known.parent_path();
    }
    const fs::path target = fs::read_symlink(known, error);
    if (error) return resolved;
    const fs::path rest = known == resolved ? "" : resolved.lexically_relative(known);
    resolved = path_within(known.parent_path() / target, rest);
  }
  fail_system(path, "follow the path", ELOOP);
}

fs::path PathResolver::resolve(const fs::path& path) {
  const fs::path folder = path.parent_path();
  const fs::path name = path.filename();
  if (folder.empty() || name.empty() || name == "." || name == "..") return tbq::resolve(path);
  auto known = folders_.find(folder);
  if (known == folders_.end()) known = folders_.emplace(folder, tbq::resolve(folder)).first;
  fs::path joined = known->second / name;
  std::error_code error;
  const fs::file_status status = fs::symlink_status(joined, error);
  if (!fs::status_known(status) || fs::is_symlink(status)) return tbq::resolve(joined);
  return joined;
}

bool is_or_contains(const fs::path& outer, const fs::path& inner) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

fs::path path_within(const fs::path& output, const std::string& name) {
  return name.empty() ? output : output / name;
}

void create_folders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_system(folder, "create the folder", error.value());
}

Listing list_folder(const fs::path& folder) {
  Listing entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    throw_if_cancelled();
    entries.push_back(*entry);
  }
  if (error) fail_system(folder, "list the folder", error.value());
  std::ranges::sort(entries, {}, [](const auto& entry) -> auto& { return entry.path().native(); });
  return entries;
}

bool is_real_folder(const fs::directory_entry& entry) {
  std::error_code ignored;
  return !entry.is_symlink(ignored) && entry.is_directory(ignored);
}

void walk_folders(const fs::path& root, const std::function<void(const fs::path&, Listing&)>& visit,
                  const std::function<void(const fs::path&, const Error&)>& on_unreadable) {
  for (std::vector<fs::path> pending = {""}; !pending.empty();) {
    const fs::path folder = std::move(pending.back());
    pending.pop_back();
    Listing entries;
    try {
      entries = list_folder(path_within(root, folder));
    } catch (const Error& error) {
      if (!on_unreadable) throw;
      on_unreadable(folder, error);
    }
    visit(folder, entries);
    for (const fs::directory_entry& entry : entries) {
      if (is_real_folder(entry)) pending.push_back(folder / entry.path().filename());
    }
  }
}

std::vector<std::string> files_under(const fs::path& root, size_t most) {
  std::vector<std::string> names;
  walk_folders(root, [&](const fs::path& folder, Listing& entries) {
    if (names.size() > most) entries.clear();
    for (const fs::directory_entry& entry : entries) {
      if (!is_real_folder(entry)) names.push_back(folder / entry.path().filename());
    }
  });
  return names;
}

}  // namespace tbq
