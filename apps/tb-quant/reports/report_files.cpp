#include "reports/report_files.hpp"

#include <fstream>
#include <set>

#include "formats/signature.hpp"
#include "io/paths.hpp"
#include "io/staged_output.hpp"
#include "terminal/signals.hpp"

namespace tbq {
namespace {

// Such as /dev/stdout, which must be written to, not replaced.
bool is_stream(const fs::path& path) {
  const std::optional<Stamp> stamp = stamp_of(path);
  const std::string name = path.lexically_normal();
  return stamp && !stamp->is_folder &&
         (!stamp->is_regular || name.starts_with("/dev/std") || name.starts_with("/dev/fd/"));
}

bool is_part_of_a_model(const fs::path& path) {
  return may_hold_weights(path) || is_model_folder(resolve(path).parent_path());
}

[[noreturn]] void fail_in_model(const fs::path& path) {
  fail(path, "a report or log here would overwrite a model or lie inside one",
       "choose another name");
}

void require_safe(const fs::path& path, const Arguments& arguments) {
  const fs::path resolved = resolve(path);
  if (fs::is_directory(resolved)) fail(path, "it is a folder", "name a file");

  const fs::path output = arguments.output.empty() ? arguments.file : arguments.output;
  const bool in_output = is_or_contains(resolve(output), resolved);
  if (is_part_of_a_model(path) || (in_output && !arguments.has_many_models)) fail_in_model(path);
  if (!in_output && !fs::is_directory(resolved.parent_path())) {
    fail(path, "its folder does not exist", "create the folder or choose another name");
  }
}

void write_stream(const fs::path& path, std::string_view content) {
  // A named pipe waits for a reader, which an interrupted run must not do.
  stop_deferring_interrupts();
  const Descriptor without_waiting(path, O_WRONLY | O_NONBLOCK);
  if (!without_waiting && is_interrupted()) return;
  if (!(std::ofstream(path, std::ios::app) << content << std::flush)) fail_system(path, "write it");
}

}  // namespace

void require_safe_report_files(const Arguments& arguments) {
  std::set<fs::path> taken;
  if (!arguments.config.empty() && !is_stream(arguments.config)) {
    taken.insert(resolve(arguments.config));
  }
  if (!arguments.tokens.empty()) taken.insert(resolve(arguments.tokens));
  if (const auto& recipe = arguments.options.recipe; recipe && recipe->calibration.file) {
    taken.insert(resolve(recipe->calibration.file->path));
  }
  for (const std::string& path : {arguments.report, arguments.html, arguments.log_file}) {
    if (path.empty() || is_stream(path)) continue;
    require_safe(path, arguments);
    if (!taken.insert(resolve(path)).second) {
      fail(path, "two flags name this file", "give each its own", Cause::Usage);
    }
  }
}

void write_report_file(const fs::path& path, std::string_view content, Sync sync) {
  if (is_stream(path)) return write_stream(path, content);
  // A batch may have put a model there meanwhile.
  if (is_part_of_a_model(path)) fail_in_model(path);
  const fs::path target = resolve(path);
  create_folders(target.parent_path());
  write_whole_file(target, content, sync);
}

}  // namespace tbq
