#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "formats/checkpoint/checkpoint.hpp"
#include "formats/gguf/gguf.hpp"
#include "formats/signature.hpp"
#include "formats/tbm/tbm.hpp"
#include "io/hub_cache.hpp"

namespace tbq {

std::span<const Format* const> formats() {
  static const std::array kFormats = {
      &checkpoint_format(),
      &gguf_format(),
      &tbm_format(),  // Last, since its blobs may start anywhere and so it takes any file.
  };
  return kFormats;
}

const Format& format_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Format* format : formats()) {
    if (format->name() == lower_case(name)) return *format;
    names.push_back(format->name());
  }
  fail_usage(
      fmt::format("{} is not a format; use one of {}", in_quotes(name), fmt::join(names, ", ")));
}

std::span<const std::string> known_dtypes() {
  static const std::vector<std::string> kAll = [] {
    std::vector<std::string> all;
    for (const Format* format : formats()) {
      for (const std::string& dtype : format->traits().dtypes) {
        if (!std::ranges::contains(all, dtype)) all.push_back(dtype);
      }
    }
    return all;
  }();
  return kAll;
}

void require_convertible(const Format& from, const Format& to, const fs::path& source) {
  if (to.can_be_made_from(from)) return;
  fail(source, fmt::format("a {} cannot be made from a {}", to.name(), from.name()),
       "leave --format out", Cause::Inapplicable);
}

const Format& output_format(const Model& source, const fs::path& output, const Format* asked) {
  if (asked != nullptr) {
    require_convertible(*source.format, *asked, source.path);
    return *asked;
  }
  for (const Format* format : formats()) {
    if (!format->is_folder() && format->traits().extension == weights_ending(output) &&
        format->can_be_made_from(*source.format)) {
      return *format;
    }
  }
  return *source.format;
}

bool is_model_folder(const fs::path& folder) {
  return std::ranges::any_of(formats(),
                             [&](const Format* format) { return format->is_own_folder(folder); });
}

std::unique_ptr<Model> open_named_model(const fs::path& name, ExtraFiles extra) {
  return open_model(weights_ending(name).empty() ? find_cached(name) : name, extra);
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
