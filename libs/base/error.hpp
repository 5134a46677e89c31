#pragma once

#include <cerrno>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tbq {

namespace fs = std::filesystem;

// The distinctions that callers act on.
enum class Cause { General, System, Usage, AlreadyQuantized, Conflict, DiskFull, Cancelled };

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Cause cause = Cause::General)
      : std::runtime_error(message), cause_(cause) {}

  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

// Throws "file: problem; remedy", safe to print whatever the parts hold.
[[noreturn]] void fail(const fs::path& file, std::string_view problem, std::string_view remedy,
                       Cause cause = Cause::General);

// For input whose bytes are wrong, where the remedy is always a fresh copy.
[[noreturn]] void fail_damaged(const fs::path& file, std::string_view problem);

// Throws "file: cannot <action>: <system's reason>; remedy".
[[noreturn]] void fail_system(const fs::path& file, std::string_view action, int code = errno);

}  // namespace tbq
