// Shows the engine's events as the user asked: a bar, log lines, or JSON.
#pragma once

#include <atomic>
#include <list>
#include <set>

#include "base/stopwatch.hpp"
#include "engine/pipeline.hpp"
#include "terminal/console.hpp"
#include "terminal/event_stream.hpp"
#include "terminal/progress_text.hpp"

namespace tbq {

class Progress final : public Observer {
 public:
  Progress(const Arguments& arguments, Console& console);
  ~Progress() override { stop(); }

  bool is_shown() const { return mode_ != Mode::None && !is_dry_run_; }
  void expect(std::span<const Request> requests);
  // Call before printing results.
  void stop();
  void summarize(std::span<const Outcome> outcomes);
  // Waits for the reader of the events. Throws if some could not be written.
  void deliver_events();
  void log_times(const StageTimes& times);
  double seconds() const { return watch_.seconds(); }

  void started(const Request& request, uint64_t bytes) override;
  void advanced(uint64_t bytes) override { worked_bytes_ += bytes; }
  void entered(const Phase& phase) override;
  void finished(const Outcome& outcome, uint64_t bytes_left) override;
  void noted(Severity severity, std::string_view subject, std::string_view text) override;

 private:
  enum class Mode { Bar, Plain, Json, None };

  static Mode choose_mode(const Arguments& arguments);
  Snapshot snapshot();
  void tick_until_stopped(const std::stop_token& stop);
  void show_now();
  void log_progress(std::string_view text, bool on_screen);

  Console& console_;
  Mode mode_;
  bool is_batch_;
  bool is_dry_run_;
  Stopwatch watch_;
  std::atomic<uint64_t> worked_bytes_ = 0;

  std::mutex mutex_;
  Snapshot state_;  // Without the worked bytes.
  std::list<std::string> running_;
  std::set<std::string, std::less<>> said_;

  std::optional<EventStream> events_;
  std::jthread ticker_;
};

}  // namespace tbq
