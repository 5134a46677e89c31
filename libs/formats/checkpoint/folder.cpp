#include "formats/checkpoint/folder.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/checkpoint/companions.hpp"
#include "formats/signature.hpp"
#include "io/temporary.hpp"

namespace tbq::checkpoint {
namespace {

constexpr const char* kAdapterName = "adapter_config.json";

bool has_entry(const Listing& entries, std::string_view name) {
  return std::ranges::any_of(entries,
                             [&](const auto& entry) { return entry.path().filename() == name; });
}

bool is_pickled_model(const fs::path& path) {
  return path.filename().native().starts_with("pytorch_model") && path.extension() == ".bin";
}

bool describes_a_model(const fs::path& config) {
  try {
    const JsonDocument settings = read_json_file(config);
    return settings.root.contains("model_type") || settings.root.contains("architectures");
  } catch (const Error&) {
    return false;  // Many programs have a file of this name.
  }
}

// Leaves out broken links, links to folders, and devices.
std::optional<SourceFile> regular_file(const fs::path& path, const fs::path& name) {
  std::error_code error;
  if (!fs::is_regular_file(path, error) &&
      (!error || error == std::errc::too_many_symbolic_link_levels)) {
    return std::nullopt;
  }
  const std::optional<Stamp> stamp = stamp_of(path);
  if (!stamp) return std::nullopt;
  return SourceFile{path, name, *stamp};
}

class Surveyor {
 public:
  Surveyor(const fs::path& folder, ExtraFiles extra) : folder_(folder), extra_(extra) {}

  FolderSurvey run() {
    walk_folders(
        folder_, [this](const fs::path& name, Listing& entries) { visit(name, entries); },
        [this](const fs::path& name, const Error& error) {
          if (name.empty() || is_in_module(name)) throw Error(error);
        });
    require_module_folders();
    std::ranges::sort(survey_.companions, {}, &SourceFile::name);
    add_folders();
    return std::move(survey_);
  }

 private:
  void visit(const fs::path& folder, Listing& entries) {
    if (folder.empty()) {
      read_settings(entries);
    } else if (!is_in_module(folder) && holds_weights(entries)) {
      entries.clear();  // Another checkpoint, perhaps this one's output.
    }
    std::erase_if(entries, [&](const fs::directory_entry& entry) {
      const fs::path name = folder / entry.path().filename();
      if (is_temporary_name(name) || name == ".git" || name == ".cache") return true;
      if (!is_real_folder(entry)) {
        add_file(entry.path(), name);
        return true;
      }
      if (folder.empty()) subfolders_.insert(name);
      return extra_.empty() && !is_in_module(name) && name != kTemplateFolder;
    });
  }

  void read_settings(const Listing& entries) {
    if (has_entry(entries, kAdapterName)) {
      fail(folder_ / kAdapterName, "the checkpoint has an adapter, which would be lost",
           "merge it into the weights first");
    }
    survey_.config_file = regular_file(folder_ / kConfigName, kConfigName);
    if (survey_.config_file) survey_.config = read_json_file(survey_.config_file->path);
    modules_ = sentence_modules(folder_, entries);
    survey_.has_sentence_modules = !modules_.empty();
    code_ = needed_code(survey_.config.root, modules_, entries);
    index_name_ = text_or_empty(survey_.config.root, kWeightsFileKey);
    if (!index_name_.ends_with(".index.json")) index_name_ = kShardIndexName;
  }

  void add_file(const fs::path& path, const fs::path& name) {
    if (name == kConfigName) return;
    const bool is_top = !name.has_parent_path();
    const bool is_shard =
        is_top && name.extension() == ".safetensors" && !name.native().starts_with('.');
    const bool is_wanted = is_needed(name) || is_extra(name);
    survey_.has_pickled_weights |= is_top && is_pickled_model(name);
    const std::optional<SourceFile> file =
        is_shard || is_wanted || name == index_name_ ? regular_file(path, name) : std::nullopt;
    if (file && name == index_name_) {
      survey_.shard_index = file;
      return;
    }
    if (file && is_shard) survey_.safetensors.push_back(*file);
    if (file && is_wanted && name != kWeightsName && name != kShardIndexName) {
      survey_.companions.push_back(*file);
    } else {
      survey_.left_out.push_back(name);
    }
  }

  bool is_needed(const fs::path& name) const {
    if (!name.has_parent_path()) return is_companion(name) || code_.contains(name);
    if (name.parent_path() == kTemplateFolder) return name.extension() == ".jinja";
    return is_in_module(name) && is_module_file(name.filename());
  }

  bool is_extra(const fs::path& name) const {
    return std::ranges::any_of(extra_, [&](const std::string& glob) {
      const fs::path pattern = (fs::path(glob) / "").lexically_normal().parent_path();
      return ::fnmatch(pattern.c_str(), name.c_str(),
                       FNM_PATHNAME | FNM_PERIOD | FNM_LEADING_DIR) == 0;
    });
  }

  bool is_in_module(const fs::path& name) const {
    return std::ranges::any_of(modules_, [&](const SentenceModule& module) {
      return !module.folder.empty() &&
             (is_or_contains(module.folder, name) || is_or_contains(name, module.folder));
    });
  }

  bool takes_from(const fs::path& folder) const {
    return std::ranges::any_of(survey_.companions, [&](const SourceFile& file) {
      return is_or_contains(folder, file.name);
    });
  }

  // Normalizing and dropout have no files, so git does not keep their folders.
  void require_module_folders() const {
    for (const auto& [folder, type] : modules_) {
      const bool has_files = type.ends_with("Dense") || type.ends_with("Pooling");
      if (!has_files || folder.empty() || takes_from(folder)) continue;
      fail(folder_ / kModulesName, "the folder " + in_quotes(folder) + " that it names is missing",
           "download or copy it into the checkpoint's folder");
    }
  }

  // A subfolder from which nothing is taken is named as a whole.
  void add_folders() {
    std::set<fs::path> used = {""};
    for (const SourceFile& file : survey_.companions) {
      fs::path above = fs::path(file.name).parent_path();
      while (used.insert(above).second) above = above.parent_path();
    }
    for (const fs::path& name : used) {
      if (const auto stamp = stamp_of(folder_ / name)) survey_.folders.push_back(*stamp);
    }
    std::erase_if(survey_.left_out, [&](const fs::path& name) {
      return name.has_parent_path() && !used.contains(*name.begin());
    });
    for (const fs::path& name : subfolders_) {
      if (!used.contains(name) && !is_in_module(name)) survey_.left_out.push_back(name / "");
    }
    std::ranges::sort(survey_.left_out);
  }

  static constexpr const char* kTemplateFolder = "additional_chat_templates";

  const fs::path& folder_;
  ExtraFiles extra_;
  FolderSurvey survey_;
  std::vector<SentenceModule> modules_;
  std::set<std::string> code_;
  std::set<fs::path> subfolders_;
  std::string index_name_;
};

}  // namespace

bool holds_weights(const Listing& entries) {
  return has_entry(entries, kWeightsName) || has_entry(entries, kShardIndexName) ||
         (has_entry(entries, kConfigName) && std::ranges::any_of(entries, [](const auto& entry) {
            return entry.path().extension() == ".safetensors" || is_pickled_model(entry.path());
          }));
}

std::optional<Sighting> sight(const fs::path& folder, const Listing& entries) {
  Sighting found;
  if (holds_weights(entries)) {
    // Only weights count: a log that grows beside them must not move a model to another share.
    for (const fs::directory_entry& entry : entries) {
      if (entry.path().extension() == ".safetensors") found.size += size_or_zero(entry);
    }
    try {
      for (const SentenceModule& module : sentence_modules(folder, entries)) {
        found.own_folders.push_back(module.folder);
      }
    } catch (const Error&) {
      return found;  // It fails in its turn.
    }
  } else if (has_entry(entries, kAdapterName)) {
    found.refusal = error_in(folder, "it holds only an adapter", "merge it into its base model");
  } else if (has_entry(entries, kConfigName) && describes_a_model(folder / kConfigName)) {
    found.refusal = error_in(folder, "it has a model's config.json, but no safetensors weights",
                             "finish its download, or move it out of the source folder");
    found.may_be_export = std::ranges::any_of(entries, [](const auto& entry) {
      return !weights_ending(entry.path()).empty() && entry.path().stem() != "training_args";
    });
  } else {
    return std::nullopt;
  }
  return found;
}

std::vector<SourceFile> FolderSurvey::all() const {
  std::vector<SourceFile> files = safetensors;
  files.append_range(companions);
  if (config_file) files.push_back(*config_file);
  if (shard_index) files.push_back(*shard_index);
  return files;
}

FolderSurvey survey_folder(const fs::path& folder, ExtraFiles extra) {
  return Surveyor(folder, extra).run();
}

}  // namespace tbq::checkpoint
