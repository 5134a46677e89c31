// The report, page and log that a command writes besides models.
#pragma once

#include "arguments.hpp"

namespace tbq {

// Throws, before any work, if one of them would damage a model or could not be written.
void require_safe_side_files(const Arguments& arguments);

void write_side_file(const fs::path& path, std::string_view content, Sync sync);

}  // namespace tbq
