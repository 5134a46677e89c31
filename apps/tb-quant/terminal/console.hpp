// Standard output, standard error and the log file. Any thread may call.
#pragma once

#include <spdlog/common.h>

#include <mutex>

#include "options/arguments.hpp"

namespace spdlog {
class logger;
}

namespace tbq {

using Level = spdlog::level::level_enum;

class Console {
 public:
  explicit Console(const Arguments& arguments);

  // Control characters in a logged text are spelled out.
  void log(Level level, std::string_view text);
  void log_to_file(Level level, std::string_view text);
  // To standard output, unless events have it.
  void print_result(std::string_view text);

  // The same, wrapped between words if that is a terminal.
  void print_prose(std::string_view text);

  // The line at the bottom of a terminal, which logs scroll past. It takes `columns` columns.
  void show_status(std::string line, size_t columns);
  void hide_status() { show_status("", 0); }

 private:
  void erase_status() const;

  std::shared_ptr<spdlog::logger> screen_;
  std::shared_ptr<spdlog::logger> file_;
  bool events_on_stdout_;
  bool wraps_log_;
  std::mutex mutex_;
  std::string status_;
  size_t status_columns_ = 0;
};

bool colour_is_welcome();
// What a table on standard output may take: any width, unless that is a terminal.
size_t columns_for_tables();
// One short of its width, since some terminals wrap at the last column. 79 if it tells none.
size_t columns_of(FILE* stream);

}  // namespace tbq
