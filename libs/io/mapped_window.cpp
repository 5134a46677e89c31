#include "io/mapped_window.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tbq {
namespace {

constexpr uint64_t kHugePage = 2 * kMiB;

std::atomic<bool> enabled = false;
thread_local MappedWindow* newest = nullptr;

// A huge page maps in one step, but only whole, so a window takes in those that it mostly covers.
// One of up to 4 MiB then stays below 5 MiB.
uint64_t widened(uint64_t edge, uint64_t huge_boundary) {
  const uint64_t distance = std::max(edge, huge_boundary) - std::min(edge, huge_boundary);
  return distance < kHugePage / 2 ? huge_boundary : edge;
}

}  // namespace

void MappedWindow::enable() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  enabled = ::sigaction(SIGBUS, &action, nullptr) == 0;
}

void MappedWindow::on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const auto* address = static_cast<const uint8_t*>(info->si_addr);
  for (MappedWindow* window = newest; window != nullptr; window = window->older_) {
    const MutableBytes pages = window->pages_;
    if (address < pages.data() || address >= pages.data() + pages.size()) continue;
    window->damaged_ = true;
    if (::mmap(pages.data(), pages.size(), PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
               0) != MAP_FAILED) {
      return;
    }
  }
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

MappedWindow::MappedWindow(const InputFile& file, uint64_t offset, uint64_t length)
    : older_(std::exchange(newest, this)) {
  if (!enabled) return;
  const uint64_t end = offset + length;
  const uint64_t first = widened(offset - offset % static_cast<uint64_t>(::sysconf(_SC_PAGESIZE)),
                                 offset - offset % kHugePage);
  const uint64_t size = widened(end, round_up(end, kHugePage)) - first;
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor().get(),
                             static_cast<off_t>(first));
  if (start == MAP_FAILED) return;
  pages_ = {static_cast<uint8_t*>(start), size};
  bytes_ = pages_.subspan(offset - first, length);
  // The kernels' prefetches are dropped on pages that are not mapped yet. One fault maps this
  // much, and is cheaper than MAP_POPULATE, which visits every page.
  constexpr size_t kFaultAround = 64 * kKiB;
  for (size_t at = 0; at < bytes_.size(); at += kFaultAround) {
    static_cast<void>(static_cast<const volatile uint8_t&>(bytes_[at]) + 0);
  }
}

MappedWindow::~MappedWindow() {
  MappedWindow** link = &newest;
  while (*link != this) link = &(*link)->older_;
  *link = older_;
  if (!pages_.empty()) ::munmap(pages_.data(), pages_.size());
}

}  // namespace tbq
