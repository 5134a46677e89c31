// JSON lines with "input_ids". See docs/calibration.md.
#pragma once

#include "model/token_text.hpp"

namespace tbq {

std::shared_ptr<const TokenFile> read_token_file(const fs::path& path, uint64_t fewest_tokens);

}  // namespace tbq
