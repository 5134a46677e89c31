#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/text.hpp"
#include "commands.hpp"
#include "side_files.hpp"
#include "signals.hpp"

namespace tbq {
namespace {

int run_command(const Arguments& arguments, Console& console) {
  switch (arguments.command) {
    case Command::Inspect:
      return run_inspect(arguments, console);
    case Command::Verify:
      return run_verify(arguments, console);
    default:
      return run_conversions(arguments, console);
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
    require_safe_side_files(arguments);
    console.emplace(arguments);
    if (arguments.command != Command::Inspect) handle_signals();
    const int status = run_command(arguments, *console);
    if (is_interrupted()) console->log(Level::warn, "interrupted; no unfinished output was kept");
    return status;
  } catch (const std::exception& failure) {
    if (console) {
      console->log(Level::err, failure.what());
    } else {
      static_cast<void>(std::fprintf(stderr, "tb-quant: %s\n", printable(failure.what()).c_str()));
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
