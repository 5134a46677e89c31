#pragma once

#include <filesystem>
#include <string_view>

// A folder of this process's own, in the current one.
const std::filesystem::path& work_folder();
void put_file(const std::filesystem::path& path, std::string_view content);

// Reads a model and, if that works, does everything else with it. A refusal is fine. A crash is
// not, nor an output that fails its own verification.
void exercise(const std::filesystem::path& model, size_t variant, const std::string& imatrix = "",
              bool as_gguf = false);
