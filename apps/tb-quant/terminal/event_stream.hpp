// Lines for standard output, written by a thread of their own so that a slow reader delays nobody.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "results/json_output.hpp"

namespace tbq {

class EventStream {
 public:
  EventStream();
  EventStream(const EventStream&) = delete;
  EventStream& operator=(const EventStream&) = delete;
  ~EventStream() { wait_for_reader(); }

  void send(std::string_view event, const OrderedJson& fields);
  // Whether the reader has taken everything so far.
  bool is_drained();
  // Waits until it has. Throws if something could not be written.
  void deliver();

 private:
  // Ends the process if that is interrupted meanwhile.
  void wait_for_reader();
  void write_until_stopped(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string pending_;
  bool writing_ = false;
  int failure_ = 0;
  std::jthread writer_;
};

}  // namespace tbq
