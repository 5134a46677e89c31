#include "output/overwrite.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "io/input_file.hpp"

namespace tbq {
namespace {

// The user may have named a home folder.
constexpr size_t kMostFilesListed = 100'000;
constexpr size_t kLongestRecipeShown = 500;

// A file that cannot be read may well be an earlier conversion, so that is an error of its own.
std::unique_ptr<Model> open_if_model(const fs::path& path, bool force) {
  try {
    return open_model(path);
  } catch (const Error& error) {
    if (error.cause() == Cause::System && !force) throw;
    return nullptr;
  }
}

}  // namespace

OverwriteGuard::OverwriteGuard(fs::path target, const Format& format, const Model& source,
                               const Plan& plan, OverwriteRights rights)
    : target_(std::move(target)),
      format_(format),
      source_(source),
      plan_(plan),
      rights_(std::move(rights)) {
  check();
}

OverwriteGuard::Snapshot OverwriteGuard::look() const {
  const std::optional<Stamp> stamp = stamp_of(target_);
  if (!stamp) return {};
  require_not_input(*stamp);
  require_replaceable_kind(*stamp);
  Snapshot snapshot = {{"", *stamp}};
  if (!stamp->is_folder) return snapshot;
  for (const std::string& name : files_under(target_, kMostFilesListed)) {
    snapshot[name] = stamp_of(target_ / name).value_or(Stamp());
  }
  return snapshot;
}

void OverwriteGuard::check_again() {
  if (look() != seen_) check();
}

void OverwriteGuard::check() {
  while (true) {
    const std::optional<Stamp> before = stamp_of(target_);
    try {
      seen_ = look();
      replaced_ = seen_.empty() ? "" : judge();
      return;
    } catch (const Error&) {
      // Another run may have replaced it while we were looking.
      if (stamp_of(target_) == before) throw;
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

void OverwriteGuard::require_replaceable_kind(const Stamp& existing) const {
  if (!(format_.is_folder() ? existing.is_folder : existing.is_regular)) {
    fail(target_,
         std::string("it exists and is not a ") +
             (format_.is_folder() ? "folder" : "regular file") + ", which a " + format_.name() +
             " must be",
         "choose another output");
  }
  std::error_code ignored;
  if (existing.is_folder &&
      (is_or_contains(target_, fs::current_path(ignored)) ||
       stamp_of(target_.parent_path()).value_or(existing).device != existing.device)) {
    fail(target_, "the current folder or a mount point cannot be replaced whole",
         "name a new folder inside it");
  }
}

// Not even --force deletes a file that no conversion writes.
void OverwriteGuard::require_only_our_names(const std::vector<std::string>& names,
                                            const Model* old) const {
  std::set<std::string_view> planned;
  for (const PlannedFile& file : plan_.files) planned.insert(file.name);
  for (const std::string& name : names) {
    if (planned.contains(name) ||
        (old != nullptr && old->written_files.contains(printable(name))) ||
        rights_.claim_on(name) != Claim::None) {
      continue;
    }
    fail(
        target_,
        "the folder holds " + in_quotes(name) + ", which is not from an earlier conversion",
        "move that away or choose another output (--force replaces only a checkpoint's own files)");
  }
}

// Then replacing it loses nothing.
bool OverwriteGuard::starts_like(const PlannedFile& replacement) const {
  const InputFile existing(path_within(target_, replacement.name));
  if (existing.size() > replacement.size) return false;
  if (!replacement.copy_of) {
    return replacement.text.starts_with(existing.read_head(existing.size()));
  }
  const InputFile original(source_.files[*replacement.copy_of].path);
  bool same = true;
  existing.read_all([&](uint64_t offset, std::string_view part) {
    same &= part == original.read_text(offset, part.size());
  });
  return same;
}

bool OverwriteGuard::is_claimed(const std::string& name, const Model* old) const {
  const Claim claim = rights_.claim_on(name);
  const auto planned = std::ranges::find(plan_.files, name, &PlannedFile::name);
  if (claim != Claim::CutShort || planned == plan_.files.end()) return claim == Claim::Intact;
  // Its first bytes do not tell one model from another, but a model that opens is not cut short.
  const bool holds_tensors = !planned->copy_of && planned->text.size() < planned->size;
  return holds_tensors ? old == nullptr : starts_like(*planned);
}

std::string OverwriteGuard::why_it_needs_force(const std::vector<std::string>& names,
                                               const Model* old) const {
  if (!plan_.recipe) return "it exists";
  if (old != nullptr && old->recipe) {
    if (std::string why = old->recipe->why_it_is_precious(); !why.empty()) return why;
  }
  if (std::ranges::all_of(names, [&](const auto& name) { return is_claimed(name, old); })) {
    return "";
  }
  if (old == nullptr || !old->recipe || old->format != &format_) {
    return "it exists and is not an intact earlier conversion by tb-quant";
  }
  for (const std::string& name : names) {
    if (name.empty() || old->written_files.contains(printable(name))) continue;
    return in_quotes(name) + " in it has been added";
  }
  if (!old->faults.empty()) return "it has been edited: " + old->faults.front();
  if (plan_.is_rehearsal) return "";  // The rest reads whole files.
  for (const std::string& name : old->altered_files()) {
    const auto is_this = [&](const std::string& present) { return printable(present) == name; };
    if (std::ranges::any_of(names, is_this)) return in_quotes(name) + " in it has been edited";
  }
  const std::string difference = format_.first_difference(*old, source_);
  if (difference.empty() && rights_.has_our_weights(*old)) return "";
  return "it is a conversion of another model, or has been edited: " +
         (difference.empty() ? "its weights are not this source's" : difference);
}

std::string OverwriteGuard::judge() const {
  const Stamp& existing = seen_.at("");
  std::vector<std::string> names;
  std::string objection;
  for (const auto& [name, stamp] : seen_) {
    if (!name.empty() || !stamp.is_folder) names.push_back(name);
    if ((stamp.mode & S_IWUSR) == 0) objection = "it is write-protected";
  }
  const bool is_empty = existing.is_folder ? names.empty() : existing.size == 0;
  if (is_empty && plan_.recipe && objection.empty()) {
    return existing.is_folder ? "an empty folder" : "an empty file";
  }

  const std::unique_ptr<Model> old = open_if_model(target_, rights_.force);
  require_only_our_names(names, old.get());
  std::string recipe =
      old && old->recipe ? cut_short(old->recipe->flags(), kLongestRecipeShown) : "";
  if (!recipe.empty()) recipe = " (" + recipe + ')';
  if (rights_.force) return "what was there" + recipe + ", because of --force";
  if (objection.empty()) objection = why_it_needs_force(names, old.get());
  if (!objection.empty()) {
    fail(target_, objection, "choose another output, or replace it with --force");
  }
  return "an earlier conversion" + recipe +
         (plan_.is_rehearsal ? ", if it proves to be of this source" : " of this source");
}

}  // namespace tbq
