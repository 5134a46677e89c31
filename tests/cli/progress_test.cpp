#include <fcntl.h>
#include <pty.h>
#include <re2/re2.h>

#include <csignal>
#include <thread>

#include "support/sandbox.hpp"

namespace test {
namespace {

std::string read_until_closed(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = ::read(descriptor, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<size_t>(got));
  }
  ::close(descriptor);
  return text;
}

Words split(const std::string& text, char separator) {
  Words parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

class Progress : public Sandbox {
 protected:
  Progress() {
    for (int index = 0; index < kModels; ++index) {
      small_llama(16).write("src/a-rather-long-folder-name/model" + std::to_string(index) + ".tbm");
    }
  }

  static std::string screen_of(const Words& arguments, unsigned short columns, int Launch::* stream,
                               Launch launch = {}) {
    int terminal = -1;
    const winsize size = {24, columns, 0, 0};
    EXPECT_EQ(::openpty(&terminal, &(launch.*stream), nullptr, nullptr, &size), 0);
    Process process(arguments, launch);
    ::close(launch.*stream);
    std::string screen = read_until_closed(terminal);
    EXPECT_EQ(process.finish().status, 0);
    return screen;
  }

  static std::string on_terminal(unsigned short columns,
                                 const std::map<std::string, std::string>& environment) {
    return screen_of({"batch", "src", "out", "--force", "--log-level", "warn"}, columns,
                     &Launch::err, {.environment = environment});
  }

  // Too small for the events of all models.
  static std::array<int, 2> small_pipe() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    ::fcntl(ends[1], F_SETPIPE_SZ, 4096);
    return ends;
  }

  static void wait_for(const fs::path& path) {
    for (int tries = 0; tries < 6000 && !fs::exists(path); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  static constexpr int kModels = 30;
  const Words events_ = {"batch", "src", "out", "--progress", "json", "--report", "report.json"};
};

TEST_F(Progress, TheBarFitsTheTerminalAndHonoursNoColor) {
  EXPECT_THAT(on_terminal(120, {}),
              AllOf(HasSubstr("\x1b[32m"), HasSubstr("B/s"), HasSubstr("/30 a-rather")));
  EXPECT_EQ(on_terminal(120, {{"TERM", "dumb"}}), "");
  for (const unsigned short columns : std::array<unsigned short, 4>{20, 60, 80, 200}) {
    const std::string screen = on_terminal(columns, {{"NO_COLOR", "1"}});
    EXPECT_THAT(screen, AllOf(HasSubstr("%"), Not(HasSubstr("\x1b")), testing::EndsWith(" \r")));
    EXPECT_THAT(screen, HasSubstr("\r\r")) << "the cursor should rest at the start of the bar";
    for (const std::string& line : split(screen, '\r')) EXPECT_LT(line.size(), columns);
  }
}

TEST_F(Progress, TablesFitEightyColumns) {
  whole_llama().write("in");
  ASSERT_TRUE(succeeded(run({"in", "out"})));
  for (const Words& command : {Words{"verify", "out", "--model", "in"}, Words{"inspect", "out"}}) {
    const std::string screen = screen_of(command, 80, &Launch::out);
    EXPECT_THAT(screen, HasSubstr("\nlayers.1.self_attn.q_proj "));
    for (const std::string& line : split(screen, '\n')) EXPECT_LE(line.size(), 80U) << line;
  }
}

TEST_F(Progress, PlainLinesAreTimestampedAndGoToTheLogFileToo) {
  write_file("log.txt", "earlier\n");
  const Words lines = split(run({"batch", "src", "out", "--log-file", "log.txt"}).err, '\n');
  EXPECT_GE(lines.size(), kModels);
  for (const std::string& line : lines) {
    EXPECT_TRUE(RE2::FullMatch(line, R"(\[\d{4}-\d\d-\d\d [\d:.]+\] \[info\] [[:print:]]+)"))
        << line;
  }
  EXPECT_THAT(read_file("log.txt"), AllOf(testing::StartsWith("earlier\n"), HasSubstr("[30/30]"),
                                          HasSubstr("30 converted")));
  EXPECT_EQ(run({"batch", "src", "out", "--progress", "none"}).err, "");
}

TEST_F(Progress, EventsAreJsonLinesThatASlowReaderDoesNotHoldUp) {
  const auto [from, to] = small_pipe();
  Process process(events_, {.out = to});
  ::close(to);
  wait_for("report.json");
  EXPECT_EQ(read_tree("out").size(), kModels);
  std::map<std::string, int> counts;
  Json last;
  for (const std::string& line : split(read_until_closed(from), '\n')) {
    last = Json::parse(line);
    EXPECT_EQ(last["version"], 1);
    ++counts[last["event"]];
  }
  EXPECT_EQ(process.finish().status, 0);
  EXPECT_EQ(counts["run_started"], 1);
  EXPECT_EQ(counts["model_started"], kModels);
  EXPECT_EQ(counts["model_finished"], kModels);
  EXPECT_EQ(last["event"], "run_finished");
  EXPECT_EQ(last["converted"], kModels);
}

TEST_F(Progress, ASignalEndsTheWaitForAReader) {
  const auto [from, to] = small_pipe();
  Process process(events_, {.out = to});
  wait_for("report.json");
  process.send(SIGTERM);
  EXPECT_EQ(process.finish().status, -SIGTERM);
  ::close(from);
  ::close(to);
}

TEST_F(Progress, ASignalEndsTheWaitForAReaderOfResults) {
  const auto [from, to] = small_pipe();
  Process process({"batch", "src", "out", "--dry-run"}, {.out = to});
  char first = 0;
  ASSERT_EQ(::read(from, &first, 1), 1);
  ::usleep(100000);  // Whether the pipe is full by then or not, it must end.
  process.send(SIGTERM);
  EXPECT_EQ(process.finish().status, -SIGTERM);
  ::close(from);
  ::close(to);
}

TEST_F(Progress, ASignalEndsTheWaitForAReaderOfTheLog) {
  const auto [from, to] = small_pipe();
  ASSERT_EQ(::write(to, std::string(4096, ' ').data(), 4096), 4096);
  Process process({"batch", "src", "out"}, {.err = to});
  wait_for("out/a-rather-long-folder-name/model0.tbm");
  process.send(SIGTERM);
  EXPECT_EQ(process.finish().status, -SIGTERM);
  EXPECT_EQ(count_temporaries("out"), 0U);
  ::close(from);
  ::close(to);
}

TEST_F(Progress, ClosedStreamsDoNotEndUpInModels) {
  EXPECT_EQ(run({"batch", "src", "out"}, {.out = kClosed, .err = kClosed}).status, 0);
  EXPECT_EQ(run({"batch", "src", "expected"}).status, 0);
  EXPECT_TRUE(read_tree("out") == read_tree("expected"));
}

TEST_F(Progress, AClosedPipeDoesNotStopTheWork) {
  const auto [from, to] = small_pipe();
  ::close(from);
  EXPECT_EQ(run(events_, {.out = to, .err = to}).status, 0);
  ::close(to);
  EXPECT_EQ(read_tree("out").size(), kModels);
  EXPECT_EQ(count_temporaries("out"), 0U);
}

}  // namespace
}  // namespace test
