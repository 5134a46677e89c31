#pragma once

#include <cerrno>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tbq {

namespace fs = std::filesystem;

// The distinctions that callers act on.
// A batch skips a model that is Inapplicable, such as one that is already quantized.
// On request it also skips one whose architecture is Unsupported.
enum class Cause { General, System, Usage, Inapplicable, Unsupported, Conflict, DiskFull };

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Cause cause = Cause::General,
                 const std::string& problem = "")
      : std::runtime_error(message), cause_(cause), problem_(problem) {}

  Cause cause() const { return cause_; }
  // The message without file and remedy.
  const char* problem() const { return problem_.what(); }

 private:
  Cause cause_;
  std::runtime_error problem_;  // A string that copies without throwing.
};

// "file: problem; remedy", safe to print whatever the parts hold.
Error error_in(const fs::path& file, std::string_view problem, std::string_view remedy,
               Cause cause = Cause::General);
// Throws that.
[[noreturn]] void fail(const fs::path& file, std::string_view problem, std::string_view remedy,
                       Cause cause = Cause::General);

// For an exception that is none of ours.
Error unexpected_in(const fs::path& file, const std::exception& failure);

[[noreturn]] void fail_usage(std::string_view problem);

// For input whose bytes are wrong, where the remedy is always a fresh copy.
[[noreturn]] void fail_damaged(const fs::path& file, std::string_view problem);

// Throws "file: cannot <action>: <system's reason>; remedy".
[[noreturn]] void fail_system(const fs::path& file, std::string_view action, int code = errno);

}  // namespace tbq
