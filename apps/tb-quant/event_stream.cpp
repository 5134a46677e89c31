#include "event_stream.hpp"

#include <cstdio>

#include "signals.hpp"

namespace tbq {

EventStream::EventStream()
    : writer_([this](const std::stop_token& stop) { write_until_stopped(stop); }) {}

EventStream::~EventStream() {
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
  const std::lock_guard lock(mutex_);
  pending_ += text;
  changed_.notify_all();
}

bool EventStream::is_drained() {
  const std::lock_guard lock(mutex_);
  return pending_.empty() && !writing_;
}

void EventStream::write_until_stopped(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !pending_.empty(); })) {
    const std::string text = std::exchange(pending_, {});
    writing_ = true;
    lock.unlock();
    // A reader that has gone is no reason to give up the conversion.
    static_cast<void>(std::fwrite(text.data(), 1, text.size(), stdout));
    static_cast<void>(std::fflush(stdout));
    lock.lock();
    writing_ = false;
    changed_.notify_all();
  }
}

}  // namespace tbq
