#include "terminal/progress.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include "base/text.hpp"

namespace tbq {
namespace {

constexpr auto kTick = std::chrono::milliseconds(100);
constexpr double kSecondsBetweenHeartbeats = 5;

}  // namespace

Progress::Mode Progress::choose_mode(const Arguments& arguments) {
  const std::string& name = arguments.progress;
  if (name == "json") return Mode::Json;
  // A dry run is quick, unless it has a model write text to choose its types by.
  const std::optional<Recipe>& recipe = arguments.options.recipe;
  const bool is_always_long = recipe && recipe->is_calibrated() && recipe->max_size;
  if (name == "none" || (arguments.options.dry_run && !is_always_long)) return Mode::None;
  const char* terminal = std::getenv("TERM");
  const bool can_redraw =
      ::isatty(STDERR_FILENO) == 1 && (terminal == nullptr || terminal != std::string_view("dumb"));
  return name == "bar" || (name == "auto" && can_redraw) ? Mode::Bar : Mode::Plain;
}

Progress::Progress(const Arguments& arguments, Console& console)
    : console_(console),
      mode_(choose_mode(arguments)),
      is_batch_(arguments.has_many_models),
      is_dry_run_(arguments.options.dry_run) {
  try {
    if (mode_ == Mode::Json) events_.emplace();
    if (mode_ == Mode::None) return;
    ticker_ = std::jthread([this](const std::stop_token& stop) { tick_until_stopped(stop); });
  } catch (const std::system_error&) {
    if (mode_ != Mode::Json || events_) return;  // The work can do without a heartbeat.
    fail("--progress json", "no thread can be started for it", "raise the limit (ulimit -u)");
  }
}

void Progress::expect(std::span<const Request> requests) {
  const std::scoped_lock lock(mutex_);
  for (const Request& request : requests) {
    if (!request.may_be_work) continue;
    ++state_.total_models;
    state_.total_bytes += request.expected_bytes;
  }
  if (events_) {
    events_->send("run_started", {{"models", requests.size()}, {"dry_run", is_dry_run_}});
  }
}

void Progress::stop() {
  ticker_ = {};
  console_.hide_status();
}

void Progress::summarize(std::span<const Outcome> outcomes) {
  if (events_) events_->send("run_finished", summary_json(outcomes, seconds()));
}

void Progress::deliver_events() {
  if (events_) events_->deliver();
}

void Progress::log_times(const StageTimes& times) {
  if (times.threads == 0) return;
  console_.log(
      Level::debug,
      fmt::format(
          "{} in {:.4f} s; thread-seconds: opening {:.4f}, reading {:.4f}, quantizing {:.4f}, "
          "writing {:.4f}, waiting {:.4f}, finishing {:.4f}",
          counted(times.threads, "thread"), times.elapsed, times.opening, times.reading,
          times.computing, times.writing, times.waiting, times.finishing));
}

void Progress::started(const Request& request, uint64_t bytes) {
  bool is_first = false;
  {
    const std::scoped_lock lock(mutex_);
    if (request.expected_bytes == 0 || !request.may_be_work) state_.total_bytes += bytes;
    if (!request.may_be_work) ++state_.total_models;
    running_.push_back(request.name);
    is_first = running_.size() == 1 && state_.done_models == 0;
  }
  if (events_) events_->send("model_started", {{"model", request.name}, {"input_bytes", bytes}});
  if (is_first) show_now();
}

void Progress::entered(const Phase& phase) {
  const std::scoped_lock lock(mutex_);
  state_.phase = phase;
}

void Progress::finished(const Outcome& outcome, uint64_t bytes_left) {
  const std::string& name = outcome.request.name;
  std::unique_lock lock(mutex_);
  state_.phase = {};
  std::string heading = name;
  if (running_.remove(name) > 0) {
    state_.done_bytes += bytes_left;
    heading = fmt::format("[{}/{}] {}", ++state_.done_models, state_.total_models, name);
  } else if (outcome.request.may_be_work) {
    state_.total_bytes -= std::min(bytes_left, state_.total_bytes);
    --state_.total_models;
  }
  lock.unlock();
  // The place of a cached model's output does not follow from its name.
  const std::string where = is_batch_ && name != outcome.request.place
                                ? "; load it from " + outcome.request.output.native()
                                : "";

  if (events_) events_->send("model_finished", outcome_json(outcome));
  const bool on_screen = mode_ == Mode::Plain || (mode_ == Mode::Bar && is_batch_);
  if (outcome.status == Status::Failed) console_.log(Level::err, outcome.message());
  if (outcome.status == Status::Skipped) {
    console_.log(Level::info, heading + ": skipped, " + outcome.error->problem());
  }
  if (outcome.status == Status::UpToDate) {
    log_progress(heading + ": up to date" + where,
                 mode_ == Mode::Plain || (on_screen && !where.empty()));
  }
  if (outcome.status == Status::Verified) log_progress(heading + ": ok", on_screen);
  if (outcome.status == Status::Converted && !is_dry_run_) {
    log_progress(
        fmt::format("{}: {} -> {} in {:.2f} s{}", heading, human_size(outcome.totals.input_bytes),
                    human_size(outcome.totals.output_bytes), outcome.seconds, where),
        on_screen);
  }
}

void Progress::noted(Severity severity, std::string_view subject, std::string_view text) {
  const char* level = severity == Severity::Warning ? "warning" : "info";
  if (events_) events_->send("note", {{"model", subject}, {"level", level}, {"message", text}});
  std::unique_lock lock(mutex_);
  if (!said_.emplace(text).second) return;
  lock.unlock();
  // A batch says each thing once, so it names the first model that it concerns.
  const bool names_model = is_batch_ && !text.contains(subject);
  console_.log(spdlog::level::from_str(level),
               names_model ? fmt::format("{} (first in {})", text, subject) : std::string(text));
}

Snapshot Progress::snapshot() {
  const std::scoped_lock lock(mutex_);
  Snapshot now = state_;
  now.worked_bytes = worked_bytes_;
  now.done_bytes += now.worked_bytes;
  now.seconds = seconds();
  if (!running_.empty()) now.model = running_.front();
  return now;
}

void Progress::tick_until_stopped(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any never_notified;
  std::unique_lock lock(mutex);
  Stopwatch since_heartbeat;
  for (unsigned tick = 1;
       !never_notified.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); }); ++tick) {
    if (mode_ == Mode::Bar || tick % 5 == 0) show_now();
    if (since_heartbeat.seconds() < kSecondsBetweenHeartbeats) continue;
    since_heartbeat = {};
    log_progress(heartbeat(snapshot()), mode_ == Mode::Plain);
  }
}

void Progress::show_now() {
  const Snapshot now = snapshot();
  if (mode_ == Mode::Bar) {
    const size_t columns = columns_of(stderr);
    console_.show_status(progress_bar(now, columns, colour_is_welcome()), columns);
  } else if (events_ && (now.worked_bytes == 0 || events_->is_drained())) {
    OrderedJson fields = {{"done_bytes", now.done_bytes},
                          {"total_bytes", now.total_bytes},
                          {"done_models", now.done_models},
                          {"total_models", now.total_models},
                          {"seconds", now.seconds}};
    if (const auto left = now.seconds_left()) fields["seconds_left"] = *left;
    if (!now.phase.name.empty()) fields["phase"] = now.phase.name;
    if (now.phase.layer > 0) {
      fields.update({{"layer", now.phase.layer}, {"layers", now.phase.layers}});
    }
    events_->send("progress", fields);
  }
}

void Progress::log_progress(std::string_view text, bool on_screen) {
  on_screen ? console_.log(Level::info, text) : console_.log_to_file(Level::info, text);
}

}  // namespace tbq
