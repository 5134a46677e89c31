// Runs the real binary.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <vector>

#include "support/files.hpp"

namespace test {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.append_range(second);
  return first;
}

inline constexpr int kClosed = -2;

struct Launch {
  std::string faults;  // See fault_shim.cpp.
  std::map<std::string, std::string> environment;
  std::map<int, rlim_t> limits;
  int out = -1;  // Descriptors to use instead of capturing, or kClosed.
  int err = -1;
};

struct Result {
  int status = 0;  // The signal's number, negated, if one ended it.
  std::string out;
  std::string err;
};

class Process {
 public:
  explicit Process(const Words& arguments, const Launch& launch = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Until a "stop" fault has fired.
  void wait_until_stopped() const;
  void send(int signal) const;
  // So far. The kernel's figure at exit would include the test's own memory from before the exec.
  size_t peak_kib() const;
  // Continues it if it is stopped.
  Result finish();

 private:
  int out_;
  int err_;
  pid_t id_;
};

inline Result run(const Words& arguments, const Launch& launch = {}) {
  return Process(arguments, launch).finish();
}

}  // namespace test
