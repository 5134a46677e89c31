// Preloaded into the binary to make its system calls misbehave.
//
// TBQ_FAULTS holds words of the form CALL:N:ACTION. N counts that call from 1, 0 is every call, and
// -N every call from the Nth. ACTION is an errno value, "short" to move half the bytes, "stop" for
// SIGSTOP before the call, or "slow" to wait six seconds. A single fault prints "[fault]".
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <string_view>

namespace {

// Nothing here allocates: a sanitizer's allocator makes some of these calls itself.
std::string_view action_for(std::string_view call, long count) {
  const char* all = std::getenv("TBQ_FAULTS");
  std::string_view faults = all == nullptr ? "" : all;
  while (!faults.empty()) {
    const std::string_view fault = faults.substr(0, faults.find(' '));
    faults.remove_prefix(std::min(fault.size() + 1, faults.size()));
    if (fault.substr(0, fault.find(':')) != call) continue;
    const long turn = std::strtol(&fault[call.size() + 1], nullptr, 10);
    if (turn == count) static_cast<void>(::write(STDERR_FILENO, "[fault]\n", 8) == 0);
    if ((turn <= 0 && count >= -turn) || turn == count) return fault.substr(fault.rfind(':') + 1);
  }
  return "";
}

// One for each call. Returns whether to fail, with errno set.
class Trap {
 public:
  constexpr explicit Trap(std::string_view call) : call_(call) {}

  bool fails(size_t* length = nullptr) {
    const std::string_view action = action_for(call_, ++count_);
    if (action == "short" && length != nullptr) *length = (*length + 1) / 2;
    if (action == "stop") static_cast<void>(std::raise(SIGSTOP));
    if (action == "slow") ::sleep(6);
    int code = 0;
    std::from_chars(action.data(), action.data() + action.size(), code);
    if (code != 0) errno = code;
    return code != 0;
  }

 private:
  std::string_view call_;
  std::atomic<long> count_ = 0;
};

template <class Result, class... Arguments>
Result call_real(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

// The labels give these the C library's names without clashing with its declarations.
#define TBQ_REPLACE(result, symbol, ...)                                             \
  [[gnu::visibility("default")]] result shim_##symbol(__VA_ARGS__) __asm__(#symbol); \
  result shim_##symbol(__VA_ARGS__)

TBQ_REPLACE(ssize_t, pread64, int file, void* into, size_t length, off_t offset) {
  static Trap trap("read");
  return trap.fails(&length) ? -1 : call_real<ssize_t>("pread64", file, into, length, offset);
}

TBQ_REPLACE(ssize_t, pwrite64, int file, const void* from, size_t length, off_t offset) {
  static Trap trap("write");
  return trap.fails(&length) ? -1 : call_real<ssize_t>("pwrite64", file, from, length, offset);
}

TBQ_REPLACE(void*, mmap64, void* place, size_t length, int protection, int flags, int file,
            off_t offset) {
  static Trap trap("map");
  if (file >= 0 && trap.fails()) return MAP_FAILED;
  return call_real<void*>("mmap64", place, length, protection, flags, file, offset);
}

TBQ_REPLACE(int, open64, const char* path, int flags, mode_t mode) {
  static Trap trap("open");
  return trap.fails() ? -1 : call_real<int>("open64", path, flags, mode);
}

TBQ_REPLACE(int, close, int file) {
  static Trap trap("close");
  const int result = call_real<int>("close", file);
  return trap.fails() ? -1 : result;
}

TBQ_REPLACE(int, fsync, int file) {
  static Trap trap("sync");
  return trap.fails() ? -1 : call_real<int>("fsync", file);
}

TBQ_REPLACE(int, fallocate64, int file, int mode, off_t offset, off_t length) {
  static Trap trap("reserve");
  return trap.fails() ? -1 : call_real<int>("fallocate64", file, mode, offset, length);
}

TBQ_REPLACE(int, flock, int file, int operation) {
  static Trap trap("lock");
  return trap.fails() ? -1 : call_real<int>("flock", file, operation);
}

TBQ_REPLACE(int, pthread_create, pthread_t* thread, const pthread_attr_t* attributes,
            void* (*run)(void*), void* argument) {
  static Trap trap("thread");
  return trap.fails() ? errno : call_real<int>("pthread_create", thread, attributes, run, argument);
}

TBQ_REPLACE(int, rename, const char* from, const char* to) {
  static Trap trap("rename");
  return trap.fails() ? -1 : call_real<int>("rename", from, to);
}

TBQ_REPLACE(int, renameat2, int from_folder, const char* from, int to_folder, const char* to,
            unsigned flags) {
  static Trap trap("exchange");
  return trap.fails() ? -1 : call_real<int>("renameat2", from_folder, from, to_folder, to, flags);
}
