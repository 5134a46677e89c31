// The report, page and log that a command writes.
#pragma once

#include "options/arguments.hpp"

namespace tbq {

// Throws, before any work, if one of them would damage a model or could not be written.
void require_safe_report_files(const Arguments& arguments);

void write_report_file(const fs::path& path, std::string_view content, Sync sync);

}  // namespace tbq
