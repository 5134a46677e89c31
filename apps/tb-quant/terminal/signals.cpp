#include "terminal/signals.hpp"

#include <array>
#include <atomic>
#include <csignal>

#include "io/mapped_window.hpp"

namespace tbq {
namespace {

constexpr std::array kInterrupts = {SIGINT, SIGTERM, SIGHUP, SIGXCPU};

std::atomic<int> received = 0;

void note_signal(int signal) { received = signal; }

}  // namespace

void handle_signals() {
  for (const int signal : kInterrupts) {
    const auto previous = std::signal(signal, note_signal);
    if (signal == SIGHUP && previous == SIG_IGN) {
      static_cast<void>(std::signal(signal, SIG_IGN));  // nohup
    }
  }
  // Without these, the failing write returns an error.
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
  MappedWindow::enable();
}

void stop_deferring_interrupts() {
  for (const int signal : kInterrupts) {
    if (std::signal(signal, SIG_DFL) == SIG_IGN) static_cast<void>(std::signal(signal, SIG_IGN));
  }
}

bool is_interrupted() { return received != 0; }

void die_if_interrupted() {
  if (!is_interrupted()) return;
  static_cast<void>(std::signal(received, SIG_DFL));
  static_cast<void>(std::raise(received));
  std::_Exit(128 + received);  // A container's first process survives its own signals.
}

}  // namespace tbq
