#include "batch/discovery.hpp"

#include <fnmatch.h>

#include <set>

#include "batch/records.hpp"
#include "io/hub_cache.hpp"

namespace tbq {
namespace {

// The output of a model whose own place in the tree must stay a plain folder.
constexpr const char* kOuterModelName = "_model";

class Finder {
 public:
  Finder(fs::path source, fs::path output, Observer& observer)
      : source_(std::move(source)),
        output_(std::move(output)),
        passed_over_{resolve(output_).lexically_relative(resolve(source_))},
        observer_(observer) {}

  std::vector<Request> run(const Format* asked) {
    walk_folders(
        source_, [this](const fs::path& folder, Listing& entries) { visit(folder, entries); },
        [this](const fs::path& folder, const Error& error) {
          if (folder.empty()) throw Error(error);
          if (folder.filename() != "lost+found") add(folder, {.refusal = error}, nullptr);
        });
    for (Request& request : found_) {
      const fs::path name = request.name == "." ? "" : request.name;
      if (request.format == nullptr || !request.format->is_folder()) continue;
      const std::string ending = asked != nullptr ? asked->traits().extension : "";
      if (name.empty() || (ending.empty() && above_models_.contains(name))) {
        request.output /= kOuterModelName;
      }
      request.output += ending;
      if (!request.refusal || !above_models_.contains(name)) continue;
      request.refusal = error_in(request.model, request.refusal->problem(),
                                 "the models in it are converted", Cause::Inapplicable);
    }
    std::ranges::sort(found_, {}, &Request::name);
    std::set<std::string> ids;
    for (Request& request : found_) {
      request.place = request.name;
      const std::string id = hub_id_of(request.model);
      if (!id.empty() && ids.insert(id).second) request.name = id;
    }
    return std::move(found_);
  }

 private:
  void visit(const fs::path& folder, Listing& entries) {
    for (const Format* format : formats()) {
      for (const Sighting& sighting : format->search(path_within(source_, folder), entries)) {
        if (!sighting.may_be_export || !is_inside_a_model(folder)) add(folder, sighting, format);
      }
    }
    std::erase_if(entries, [&](const fs::directory_entry& entry) {
      const fs::path name = entry.path().filename();
      std::error_code ignored;
      if (!entry.is_directory(ignored)) return true;
      if (!is_real_folder(entry)) {
        observer_.noted(Severity::Info, (folder / name).native(),
                        entry.path().native() + ": not following this link to a folder");
      }
      // A Hub cache marks the files that a model lacks with empty ones in .no_exist.
      return passed_over_.contains(folder / name) || is_temporary_name(name) ||
             name == kRecordFolderName || name == ".git" || name == ".no_exist";
    });
  }

  bool is_inside_a_model(fs::path folder) const {
    while (!folder.empty() && !model_folders_.contains(folder)) folder = folder.parent_path();
    return model_folders_.contains(folder);
  }

  void add(const fs::path& folder, const Sighting& sighting, const Format* format) {
    const fs::path name = path_within(folder, sighting.name);
    const fs::path output_name =
        sighting.output_name.empty() ? name : folder / sighting.output_name;
    found_.push_back({name.empty() ? "." : name, path_within(source_, name),
                      path_within(output_, output_name), sighting.size, format, sighting.refusal});
    if (sighting.refusal) return;
    if (sighting.name.empty()) model_folders_.insert(folder);
    for (const std::string& own : sighting.own_folders) passed_over_.insert(folder / own);
    for (fs::path above = name; !above.empty();) {
      above = above.parent_path();
      if (!above_models_.insert(above).second) break;
    }
  }

  fs::path source_;
  fs::path output_;
  // All as seen from the source.
  std::set<fs::path> passed_over_;
  std::set<fs::path> model_folders_;
  std::set<fs::path> above_models_;
  Observer& observer_;
  std::vector<Request> found_;
};

}  // namespace

std::vector<Request> find_models(const fs::path& source, const fs::path& output,
                                 const Format* asked, Observer& observer) {
  return Finder(source, output, observer).run(asked);
}

void exclude_models(std::vector<Request>& requests, std::span<const std::string> globs) {
  for (const std::string& glob : globs) {
    const std::string pattern = (fs::path(glob) / "").lexically_normal().parent_path();
    // As in .gitignore, a pattern without a slash matches at any depth.
    const bool at_any_depth = !pattern.contains('/');
    const auto matches = [&](const std::string& name) {
      return ::fnmatch(pattern.c_str(), name.c_str(), FNM_LEADING_DIR) == 0 ||
             (at_any_depth &&
              ::fnmatch(("*/" + pattern).c_str(), name.c_str(), FNM_LEADING_DIR) == 0);
    };
    std::erase_if(requests, [&](const Request& request) {
      return matches(request.name) || matches(request.place);
    });
  }
}

}  // namespace tbq
