#include "batch/conflicts.hpp"

#include <map>

namespace tbq {
namespace {

using Identity = std::pair<uint64_t, uint64_t>;

[[noreturn]] void fail_conflict(const Request& request, const std::string& problem) {
  fail(request.output, "this output " + problem,
       "choose an output folder apart from the sources, without links in it", Cause::Conflict);
}

class Outputs {
 public:
  void add(const Request& request) {
    const fs::path resolved = resolver_.resolve(request.output);
    const auto [place, is_new] = by_path_.emplace(resolved, &request);
    if (!is_new && place->second->output == request.output) {
      fail(request.output,
           "this output of " + request.name + " is also the output of " + place->second->name,
           "leave one of them out with --exclude", Cause::Conflict);
    }
    if (!is_new) fail_conflict(request, "is also the output of " + place->second->name);
    if (const auto stamp = stamp_of(resolved)) {
      by_identity_[{stamp->device, stamp->inode}] = &request;
    }
  }

  void require_side_by_side_in(const fs::path& root) const {
    for (const auto& [path, request] : by_path_) {
      if (!is_or_contains(root, path)) {
        fail_conflict(*request, "leads out of the output folder, to " + path);
      }
      const Request* outer = holder_of(parent_of(path));
      if (outer != nullptr) fail_conflict(*outer, "contains the output of " + request->name);
    }
  }

  void require_apart_from(const fs::path& input) {
    const Request* clash = holder_of(resolver_.resolve(input).native());
    if (const auto stamp = stamp_of(input);
        stamp && by_identity_.contains({stamp->device, stamp->inode})) {
      clash = by_identity_.at({stamp->device, stamp->inode});
    }
    if (clash != nullptr) fail_conflict(*clash, "is or contains the input " + input.native());
  }

 private:
  // On text, since a path object splits itself into its parts whenever it changes.
  static std::string_view parent_of(std::string_view resolved) {
    return resolved.substr(0, resolved.rfind('/'));
  }

  const Request* holder_of(std::string_view resolved) const {
    for (; !resolved.empty(); resolved = parent_of(resolved)) {
      if (const auto found = by_path_.find(resolved); found != by_path_.end()) return found->second;
    }
    return nullptr;
  }

  PathResolver resolver_;
  std::map<std::string, const Request*, std::less<>> by_path_;
  std::map<Identity, const Request*> by_identity_;
};

// A path that cannot be examined is no conflict: its model will fail, alone.
template <class Check>
void unless_unreadable(const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    if (error.cause() == Cause::Conflict) throw;
  }
}

}  // namespace

void require_no_conflicts(std::span<const Request> requests, std::span<const Request> sources,
                          const fs::path& output_folder, ExtraFiles extra) {
  const fs::path root = resolve(output_folder);
  Outputs outputs;
  for (const Request& request : requests) {
    if (!request.refusal) unless_unreadable([&] { outputs.add(request); });
  }
  for (const Request& request : sources) {
    if (request.refusal) continue;
    unless_unreadable([&] {
      outputs.require_apart_from(request.model);
      for (const SourceFile& file : request.format->files_of(request.model, extra)) {
        if (!file.name.empty()) outputs.require_apart_from(file.path);
      }
    });
  }
  outputs.require_side_by_side_in(root);
}

void require_not_inside_a_model(const Request& request, const fs::path& root) {
  for (fs::path name = request.output.lexically_relative(root).parent_path(); !name.empty();
       name = name.parent_path()) {
    const fs::path folder = root / name;
    if (!is_model_folder(folder)) continue;
    fail(request.output,
         "it would lie inside " + folder.native() + ", which is a checkpoint itself",
         "if that is an output from before the source had nested models, delete it and run again");
  }
}

}  // namespace tbq
