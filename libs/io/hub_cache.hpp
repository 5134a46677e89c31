// The folder in which Hugging Face's tools keep the models that they have downloaded.
#pragma once

#include "base/error.hpp"

namespace tbq {

// For an ORG/NAME that is no existing path, the cache's main snapshot. Throws if that is absent.
// Any other path comes back as it is.
fs::path find_cached(const fs::path& name);

// For a snapshot or what lies in one: ORG/NAME, with @REVISION unless that is main, and with the
// path within it. Otherwise "".
std::string hub_id_of(const fs::path& path);

}  // namespace tbq
