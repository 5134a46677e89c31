#include "terminal/console.hpp"

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <climits>

#include "base/text.hpp"
#include "terminal/signals.hpp"

namespace tbq {
namespace {

std::shared_ptr<spdlog::logger> make_logger(spdlog::sink_ptr sink, const std::string& level) {
  auto logger = std::make_shared<spdlog::logger>("", std::move(sink));
  logger->set_pattern("[%Y-%m-%d %H:%M:%S.%e] [%^%l%$] %v");
  logger->set_level(spdlog::level::from_str(level));
  logger->flush_on(Level::trace);
  return logger;
}

// Waits for a stalled reader, but not past an interrupt: the run must still clean up.
bool has_room(FILE* stream) {
  pollfd wanted = {::fileno(stream), POLLOUT, 0};
  while (::poll(&wanted, 1, is_interrupted() ? 0 : 200) <= 0) {
    if (is_interrupted()) return false;
  }
  return true;
}

// Returns false on an error. A pipe that has any room takes PIPE_BUF bytes without waiting.
bool put(FILE* stream, std::string_view text) {
  while (!text.empty() && has_room(stream)) {
    const size_t size = std::min<size_t>(text.size(), PIPE_BUF);
    if (std::fwrite(text.data(), 1, size, stream) != size || std::fflush(stream) != 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

void put_on_stderr(std::string_view text) { put(stderr, text); }

// Lines go on with an indent. A word that is too long, such as a path, stays whole.
std::string wrapped(std::string_view text, size_t columns, size_t used = 0) {
  constexpr std::string_view kIndent = "\n    ";
  std::string lines;
  for (bool has_word = false; !text.empty();) {
    const std::string_view word = text.substr(0, text.find_first_of(" \n", 1));
    text.remove_prefix(word.size());
    if (word.front() == '\n') used = 0, has_word = false;
    const bool breaks = has_word && word.front() == ' ' && used + word.size() > columns;
    lines.append(breaks ? kIndent : "").append(word.substr(breaks ? 1 : 0));
    used = (breaks ? kIndent.size() : used) + word.size();
    has_word |= word.size() > 1;
  }
  return lines;
}

}  // namespace

size_t columns_of(FILE* stream) {
  winsize size{};
  ::ioctl(::fileno(stream), TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col - 1U : 79;
}

size_t columns_for_tables() { return ::isatty(STDOUT_FILENO) == 1 ? columns_of(stdout) : SIZE_MAX; }

bool colour_is_welcome() {
  const char* refusal = std::getenv("NO_COLOR");
  return refusal == nullptr || *refusal == '\0';
}

Console::Console(const Arguments& arguments)
    : events_on_stdout_(arguments.progress == "json"),
      wraps_log_(::isatty(STDERR_FILENO) == 1 && arguments.progress != "plain") {
  const bool coloured = colour_is_welcome() && arguments.progress != "plain";
  screen_ = make_logger(std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(
                            coloured ? spdlog::color_mode::automatic : spdlog::color_mode::never),
                        arguments.log_level);
  if (wraps_log_) screen_->set_pattern("%^%l%$: %v");  // Who watches needs no clock.
  if (arguments.log_file.empty()) return;
  try {
    file_ = make_logger(std::make_shared<spdlog::sinks::basic_file_sink_mt>(arguments.log_file),
                        arguments.log_level);
  } catch (const spdlog::spdlog_ex&) {
    fail_system(arguments.log_file, "open the log");
  }
}

void Console::log(Level level, std::string_view text) {
  log_to_file(level, text);
  if (!screen_->should_log(level)) return;
  const std::scoped_lock lock(mutex_);
  erase_status();
  std::string line = printable(text);
  if (wraps_log_) line = wrapped(line, columns_of(stderr), std::string_view("warning: ").size());
  if (has_room(stderr)) screen_->log(level, "{}", line);
  put_on_stderr(status_);
}

void Console::log_to_file(Level level, std::string_view text) {
  if (file_) file_->log(level, "{}", printable(text));
}

void Console::print_result(std::string_view text) {
  hide_status();
  if (events_on_stdout_) return put_on_stderr(text);
  if (!put(stdout, text) && errno != EPIPE) fail_system("standard output", "write it");
}

void Console::print_prose(std::string_view text) {
  print_result(wrapped(text, columns_for_tables()));
}

void Console::show_status(std::string line, size_t columns) {
  const std::scoped_lock lock(mutex_);
  if (columns < status_columns_) erase_status();
  // With the cursor at the start, the echo of Ctrl-C cannot wrap the line and leave it behind.
  status_ = columns == 0 ? "" : '\r' + std::move(line) + '\r';
  status_columns_ = columns;
  put_on_stderr(status_);
}

void Console::erase_status() const {
  if (status_columns_ > 0) put_on_stderr('\r' + std::string(status_columns_, ' ') + '\r');
}

}  // namespace tbq
