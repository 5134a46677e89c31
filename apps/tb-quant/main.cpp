#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "commands/commands.hpp"
#include "reports/report_files.hpp"
#include "terminal/signals.hpp"

namespace tbq {
namespace {

int run_command(const Arguments& arguments, Console& console) {
  switch (arguments.command) {
    case Command::Inspect:
      return run_inspect(arguments, console);
    case Command::Verify:
      return run_verify(arguments, console);
    case Command::Evaluate:
      return run_evaluate(arguments, console);
    default:
      return run_convert(arguments, console);
  }
}

// A model that was opened as a closed standard stream would get the log written into it.
void occupy_standard_streams() {
  int descriptor = 0;
  while ((descriptor = ::open("/dev/null", O_RDWR)) >= 0 && descriptor <= STDERR_FILENO) continue;
  ::close(descriptor);
}

int run(std::span<char*> words) {
  occupy_standard_streams();
  std::optional<Console> console;
  try {
    const std::variant<Arguments, int> parsed = parse_arguments(words);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    const auto& arguments = std::get<Arguments>(parsed);
    require_safe_report_files(arguments);
    console.emplace(arguments);
    if (arguments.command != Command::Inspect) handle_signals();
    const Cancellation cancellation(is_interrupted);
    const int status = run_command(arguments, *console);
    if (is_interrupted()) console->log(Level::warn, "interrupted; no unfinished output was kept");
    return status;
  } catch (const std::exception& failure) {
    const bool is_memory = dynamic_cast<const std::bad_alloc*>(&failure) != nullptr;
    const char* message = is_memory ? "out of memory; raise the memory limit" : failure.what();
    if (console) {
      console->log(Level::err, message);
    } else {
      static_cast<void>(std::fprintf(stderr, "tb-quant: %s\n", printable(message).c_str()));
    }
    const auto* error = dynamic_cast<const Error*>(&failure);
    return error != nullptr && error->cause() == Cause::Usage ? kExitUsage : kExitFailed;
  }
}

}  // namespace
}  // namespace tbq

int main(int argc, char** argv) {
  const int status = tbq::run({argv, static_cast<size_t>(argc)});
  tbq::die_if_interrupted();
  return status;
}
