#include "terminal/event_stream.hpp"

#include <cstdio>

#include "terminal/signals.hpp"

namespace tbq {

EventStream::EventStream()
    : writer_([this](const std::stop_token& stop) { write_until_stopped(stop); }) {}

void EventStream::deliver() {
  wait_for_reader();
  if (failure_ != 0) fail_system("standard output", "write the events", failure_);
}

void EventStream::wait_for_reader() {
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, std::chrono::milliseconds(200),
                            [this] { return pending_.empty() && !writing_; })) {
    die_if_interrupted();
  }
}

void EventStream::send(std::string_view event, const OrderedJson& fields) {
  OrderedJson line = {{"version", kJsonVersion}, {"event", event}};
  line.update(fields);
  const std::string text = json_line(line);
  const std::scoped_lock lock(mutex_);
  pending_ += text;
  changed_.notify_all();
}

bool EventStream::is_drained() {
  const std::scoped_lock lock(mutex_);
  return pending_.empty() && !writing_;
}

void EventStream::write_until_stopped(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !pending_.empty(); })) {
    const std::string text = std::exchange(pending_, {});
    writing_ = true;
    lock.unlock();
    const bool written =
        std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
    const int code = errno;
    lock.lock();
    // A reader that has gone wanted no more.
    if (!written && code != EPIPE) failure_ = code;
    writing_ = false;
    changed_.notify_all();
  }
}

}  // namespace tbq
