#include "support/process.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

namespace test {
namespace {

constexpr unsigned kSecondsUntilHung = 240;

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

Words environment_for(const Launch& launch) {
  // A sanitizer's report must not look like the exit status 1 of a clean failure.
  Words variables = {"TERM=xterm", "ASAN_OPTIONS=verify_asan_link_order=0:exitcode=99",
                     "UBSAN_OPTIONS=exitcode=99"};
  if (const char* path = std::getenv("LD_LIBRARY_PATH")) {
    variables.push_back(std::string("LD_LIBRARY_PATH=") + path);
  }
  if (!launch.faults.empty()) {
    variables = variables + Words{"LD_PRELOAD=" TBQ_FAULT_SHIM, "TBQ_FAULTS=" + launch.faults};
  }
  for (const auto& [name, value] : launch.environment) {
    variables.insert(variables.begin(), (name + "=").append(value));
  }
  return variables;
}

std::string content_of(int descriptor) {
  return read_file("/proc/self/fd/" + std::to_string(descriptor));
}

}  // namespace

Process::Process(const Words& arguments, const Launch& launch)
    : out_(::memfd_create("out", MFD_CLOEXEC)), err_(::memfd_create("err", MFD_CLOEXEC)) {
  Words words = Words{TBQ_BINARY} + arguments;
  Words variables = environment_for(launch);
  const std::vector<char*> word_pointers = pointers_to(words);
  const std::vector<char*> variable_pointers = pointers_to(variables);
  id_ = ::fork();
  if (id_ < 0) throw std::runtime_error("cannot fork");
  if (id_ > 0) return;
  ::dup2(launch.out >= 0 ? launch.out : out_, STDOUT_FILENO);
  ::dup2(launch.err >= 0 ? launch.err : err_, STDERR_FILENO);
  if (launch.out == kClosed) ::close(STDOUT_FILENO);
  if (launch.err == kClosed) ::close(STDERR_FILENO);
  for (const auto& [resource, value] : launch.limits) {
    const rlimit limit = {value, value};
    ::setrlimit(static_cast<decltype(RLIMIT_CPU)>(resource), &limit);
  }
  ::alarm(kSecondsUntilHung);
  ::execve(word_pointers[0], word_pointers.data(), variable_pointers.data());
  ::_exit(127);
}

Process::~Process() {
  if (id_ > 0) {
    send(SIGKILL);
    ::waitpid(id_, nullptr, 0);
  }
  ::close(out_);
  ::close(err_);
}

void Process::wait_until_stopped() const {
  siginfo_t info{};
  ::waitid(P_PID, static_cast<id_t>(id_), &info, WSTOPPED | WEXITED | WNOWAIT);
  if (info.si_code != CLD_STOPPED) {
    throw std::runtime_error("it ended before the fault: " + content_of(err_));
  }
}

void Process::send(int signal) const { ::kill(id_, signal); }

size_t Process::peak_kib() const {
  const std::string status = read_file("/proc/" + std::to_string(id_) + "/status");
  return std::stoul(status.substr(status.find("VmHWM:") + 6));
}

Result Process::finish() {
  siginfo_t info{};
  if (::waitid(P_PID, static_cast<id_t>(id_), &info, WSTOPPED | WNOHANG) == 0 && info.si_pid != 0) {
    send(SIGCONT);
  }
  int status = 0;
  ::waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), content_of(out_),
          content_of(err_)};
}

}  // namespace test
