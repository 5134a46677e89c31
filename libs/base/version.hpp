#pragma once

namespace tbq {

inline constexpr const char* kVersion = TBQ_VERSION;

}  // namespace tbq
