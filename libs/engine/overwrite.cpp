#include "engine/overwrite.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "formats/container.hpp"
#include "io/paths.hpp"

namespace tbq {
namespace {

// A file that cannot be read may well be an earlier conversion, so that is an error of its own.
std::unique_ptr<Container> open_if_model(const fs::path& path, bool force) {
  try {
    return open_container(path);
  } catch (const Error& error) {
    if (error.cause() == Cause::System && !force) throw;
    return nullptr;
  }
}

bool is_conversion_of(const Model& existing, const Model& source) {
  const bool ours = existing.recipe || (existing.format == Format::Tbm && existing.is_quantized());
  return ours && same_tensors(existing, source);
}

}  // namespace

OverwriteGuard::OverwriteGuard(fs::path target, const Model& source, const Layout& layout,
                               OverwriteRights rights)
    : target_(std::move(target)), source_(source), layout_(layout), rights_(std::move(rights)) {
  check();
}

void OverwriteGuard::check_again() {
  // A folder's stamp does not show what changed deeper inside it.
  const std::optional<Stamp> now = stamp_of(target_);
  if (now && (now != seen_ || now->is_folder)) check();
}

void OverwriteGuard::check() {
  while (true) {
    seen_ = stamp_of(target_);
    try {
      replaced_ = seen_ ? judge(*seen_) : "";
      return;
    } catch (const Error&) {
      // Another run may have replaced it while we were looking.
      if (stamp_of(target_) == seen_) throw;
    }
  }
}

void OverwriteGuard::require_not_input(const Stamp& existing) const {
  for (const SourceFile& file : source_.files) {
    const bool inside = existing.is_folder && (is_or_contains(target_, resolve(file.path)) ||
                                               is_or_contains(target_, resolve(source_.path)));
    if (!inside && !existing.same_file(file.stamp)) continue;
    fail(target_, "the output is or holds the input itself, which is never replaced",
         "choose another output");
  }
}

// Stops at a limit, since the user may have named a home folder.
std::vector<std::string> OverwriteGuard::files_in_folder() const {
  constexpr size_t kMostFiles = 100'000;
  std::vector<std::string> names;
  std::vector<fs::path> pending = {""};
  while (!pending.empty() && names.size() <= kMostFiles) {
    const fs::path folder = std::move(pending.back());
    pending.pop_back();
    for (const fs::directory_entry& entry : list_folder(target_ / folder)) {
      const fs::path name = folder / entry.path().filename();
      is_real_folder(entry) ? pending.push_back(name) : names.push_back(name);
    }
  }
  return names;
}

std::string OverwriteGuard::judge(const Stamp& existing) const {
  require_not_input(existing);
  const bool is_folder = source_.format == Format::Checkpoint;
  if (!(is_folder ? existing.is_folder : existing.is_regular)) {
    fail(target_,
         is_folder ? "it exists and is not a folder, which a checkpoint must be"
                   : "it exists and is not a regular file, which a .tbm must be",
         "choose another output");
  }
  const std::vector<std::string> names =
      is_folder ? files_in_folder() : std::vector<std::string>{""};
  const bool is_empty = is_folder ? names.empty() : existing.size == 0;
  if (is_empty && rights_.earlier_conversions)
    return is_folder ? "an empty folder" : "an empty file";
  if (rights_.owns && std::ranges::all_of(names, rights_.owns)) return "an earlier output";

  const std::unique_ptr<Container> old = open_if_model(target_, rights_.force);
  std::set<std::string> ours = {""};
  if (old) ours.insert(old->model().written_files.begin(), old->model().written_files.end());
  // Not even --force deletes a file that no conversion writes.
  if (rights_.force) {
    for (const PlacedFile& file : layout_.files) ours.insert(file.name);
  }
  for (const std::string& name : names) {
    if (ours.contains(name) || (rights_.owns && rights_.owns(name))) continue;
    fail(
        target_,
        "the folder holds " + in_quotes(name) + ", which is not from an earlier conversion",
        "move that away or choose another output (--force replaces only a checkpoint's own files)");
  }
  if (rights_.earlier_conversions && old && is_conversion_of(old->model(), source_)) {
    return "an earlier conversion of this model";
  }
  if (rights_.force) return "what was there, because of --force";
  fail(target_,
       rights_.earlier_conversions ? "it exists and is not an earlier conversion of this model"
                                   : "it exists",
       "choose another output, or replace it with --force");
}

}  // namespace tbq
