#include "base/error.hpp"

#include <fmt/format.h>

#include <system_error>

#include "base/text.hpp"

namespace tbq {
namespace {

std::string_view remedy_for(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
      return "free some space or write to another disk";
    case EFBIG:
      return "raise the file-size limit (ulimit -f) or write to another file system";
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
      return "check the path";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check the permissions or choose another place";
    case EMFILE:
      return "raise the limit on open files (ulimit -n)";
    default:
      return "check the disk or mount, then run again";
  }
}

}  // namespace

Error error_in(const fs::path& file, std::string_view problem, std::string_view remedy,
               Cause cause) {
  return Error(printable(fmt::format("{}: {}; {}", file.native(), problem, remedy)), cause,
               printable(problem));
}

void fail(const fs::path& file, std::string_view problem, std::string_view remedy, Cause cause) {
  throw error_in(file, problem, remedy, cause);
}

Error unexpected_in(const fs::path& file, const std::exception& failure) {
  if (dynamic_cast<const std::bad_alloc*>(&failure) == nullptr) {
    return error_in(file, failure.what(), "run again, or report this");
  }
  return error_in(file, "out of memory",
                  "raise the memory limit, or lower --threads or --max-memory");
}

void fail_usage(std::string_view problem) { throw Error(printable(problem), Cause::Usage); }

void fail_damaged(const fs::path& file, std::string_view problem) {
  fail(file, problem, "copy, download or export the model again");
}

void fail_system(const fs::path& file, std::string_view action, int code) {
  fail(file, fmt::format("cannot {}: {}", action, std::generic_category().message(code)),
       remedy_for(code), code == ENOSPC || code == EDQUOT ? Cause::DiskFull : Cause::System);
}

}  // namespace tbq
