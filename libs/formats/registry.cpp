#include <algorithm>
#include <array>

#include "formats/checkpoint/checkpoint.hpp"
#include "formats/signature.hpp"
#include "formats/tbm/tbm.hpp"

namespace tbq {

std::span<const Format* const> formats() {
  static const std::array kFormats = {
      &checkpoint_format(),
      &tbm_format(),  // Last, since its blobs may start anywhere and so it takes any file.
  };
  return kFormats;
}

std::span<const std::string> known_dtypes() {
  static const std::vector<std::string> kAll = [] {
    std::vector<std::string> all;
    for (const Format* format : formats()) {
      for (const std::string& dtype : format->traits().dtypes) {
        if (std::ranges::count(all, dtype) == 0) all.push_back(dtype);
      }
    }
    return all;
  }();
  return kAll;
}

bool is_model_folder(const fs::path& folder) {
  return std::ranges::any_of(formats(),
                             [&](const Format* format) { return format->is_own_folder(folder); });
}

std::unique_ptr<Model> open_model(const fs::path& path, ExtraFiles extra) {
  const std::optional<Stamp> stamp = stamp_of(path);
  const bool is_folder = stamp && stamp->is_folder;
  const std::string head = is_folder ? "" : read_signature(InputFile(path));
  const Format& format = **std::ranges::find_if(formats(), [&](const Format* candidate) {
    return is_folder ? candidate->is_folder() : candidate->recognises(head);
  });
  std::unique_ptr<Model> model = format.open(path, extra);
  model->format = &format;
  return model;
}

std::vector<SourceFile> Format::files_of(const fs::path& path, ExtraFiles /*extra*/) const {
  const std::optional<Stamp> stamp = stamp_of(path);
  if (!stamp) fail_system(path, "open it", ENOENT);
  return {{path, "", *stamp}};
}

}  // namespace tbq
