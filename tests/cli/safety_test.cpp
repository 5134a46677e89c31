// What an output may replace, and what is left when a run goes wrong.
#include <sys/stat.h>

#include <csignal>

#include "support/sandbox.hpp"

namespace test {
namespace {

class Safety : public Sandbox {
 protected:
  Safety() {
    small_llama(512).write("in.tbm");
    convert("in.tbm", "out.tbm", {"--dtype", "int8"});
    old_ = read_file("out.tbm");
  }

  void expect_nothing_lost() const {
    EXPECT_TRUE(read_file("out.tbm") == old_);
    EXPECT_EQ(count_temporaries("."), 0U);
  }

  const Words command_ = {"--model", "in.tbm", "--output", "out.tbm", "--threads", "1"};
  std::string old_;
};

TEST_F(Safety, FailedSystemCalls) {
  for (const auto& [faults, word] : std::map<std::string, std::string>{
           {fault("reserve", 1, ENOSPC), "No space"},
           {fault("write", 3, ENOSPC), "free some space"},
           {fault("write", 2, EDQUOT), "quota"},
           {fault("sync", 1, EIO), "cannot sync"},
           {fault("rename", 1, EACCES), "Permission"},
           {fault("map", 0, ENODEV) + ' ' + fault("read", 35, EIO), "in.tbm: cannot read"}}) {
    EXPECT_TRUE(refused(run(command_ + Words{"--force"}, {faults}), {word})) << faults;
    expect_nothing_lost();
  }
}

TEST_F(Safety, AFileSizeLimit) {
  for (const std::string& faults : {std::string(), fault("reserve", 0, EOPNOTSUPP)}) {
    EXPECT_TRUE(refused(run(command_, {.faults = faults, .limits = {{RLIMIT_FSIZE, 100000}}}),
                        {"ulimit -f"}));
    expect_nothing_lost();
  }
}

TEST_F(Safety, AnInputThatShrinksOrChanges) {
  const std::string input = read_file("in.tbm");
  for (const std::string& mapping : {std::string(), ' ' + fault("map", 0, ENODEV)}) {
    for (const size_t size : {size_t{5000}, input.size() - 1, input.size()}) {
      write_file("in.tbm", input);
      fs::last_write_time("in.tbm", fs::last_write_time("in.tbm") - std::chrono::hours(1));
      Process process(command_, {"write:1:stop" + mapping});
      process.wait_until_stopped();
      write_file("in.tbm", input.substr(0, size));
      EXPECT_TRUE(refused(process.finish(), {"in.tbm", "shrank or changed"}));
      expect_nothing_lost();
    }
  }
}

TEST_F(Safety, Signals) {
  for (const int signal : {SIGINT, SIGTERM}) {
    for (const char* moment : {"reserve:1:stop", "write:2:stop", "sync:1:stop"}) {
      Process process(command_, {moment});
      process.wait_until_stopped();
      process.send(signal);
      EXPECT_EQ(process.finish().status, -signal);
      expect_nothing_lost();
    }
  }
}

TEST_F(Safety, TheNextRunClearsUpAfterAKill) {
  {
    const Process process(command_, {"write:2:stop"});
    process.wait_until_stopped();
  }
  EXPECT_EQ(count_temporaries("."), 1U);
  EXPECT_TRUE(read_file("out.tbm") == old_);
  EXPECT_TRUE(succeeded(run(command_)));
  EXPECT_EQ(count_temporaries("."), 0U);
}

TEST_F(Safety, WorksWithoutReservingLockingOrMapping) {
  const std::string faults = fault("reserve", 0, EOPNOTSUPP) + ' ' + fault("lock", 0, ENOLCK) +
                             ' ' + fault("map", 0, ENODEV) + " read:0:short write:0:short";
  fs::remove("out.tbm");
  EXPECT_TRUE(succeeded(run(command_ + Words{"--dtype", "int8"}, {faults})));
  expect_nothing_lost();
}

TEST_F(Safety, SyncsFileAndFolderUnlessToldNotTo) {
  EXPECT_TRUE(refused(run(command_, {fault("sync", 2, EIO)}), {"sync the folder"}));
  EXPECT_TRUE(succeeded(run(command_ + Words{"--no-sync"}, {fault("sync", 0, EIO)})));
}

TEST_F(Safety, TheModeComesFromTheUmask) {
  const mode_t previous = ::umask(027);
  EXPECT_TRUE(succeeded(run(command_)));
  ::umask(previous);
  EXPECT_EQ(static_cast<int>(fs::status("out.tbm").permissions()), 0640);
}

TEST_F(Safety, ReplacesOnlyEmptyFilesAndEarlierConversions) {
  EXPECT_THAT(run(command_).err, HasSubstr("replacing an earlier conversion"));
  write_file("out.tbm", "");
  EXPECT_THAT(run(command_).err, HasSubstr("replacing an empty file"));

  small_llama(32).write("other.tbm");
  convert("other.tbm", "other.int4.tbm");
  for (const std::string& content : {std::string("notes"), read_file("in.tbm"),
                                     read_file("other.int4.tbm"), old_.substr(0, 9000)}) {
    write_file("out.tbm", old_ = content);
    EXPECT_TRUE(refused(run(command_), {"out.tbm", "--force"}));
    expect_nothing_lost();
    EXPECT_TRUE(succeeded(run(command_ + Words{"--force"})));
  }
}

TEST_F(Safety, AFileThatAppearsMeanwhileStays) {
  fs::remove("out.tbm");
  Process process(command_, {"write:1:stop"});
  process.wait_until_stopped();
  write_file("out.tbm", old_ = "somebody's work");
  EXPECT_TRUE(refused(process.finish(), {"--force"}));
  expect_nothing_lost();
}

TEST_F(Safety, TheInputIsNeverReplaced) {
  const std::string input = read_file("in.tbm");
  fs::create_symlink("in.tbm", "soft");
  fs::create_hard_link("in.tbm", "hard");
  fs::create_directory_symlink(".", "here");
  for (const char* name : {"in.tbm", "./in.tbm", "soft", "hard", "here/in.tbm"}) {
    EXPECT_TRUE(refused(convert("in.tbm", name, {"--force"}), {"input itself"}));
    EXPECT_TRUE(refused(convert(name, "in.tbm", {"--force"}), {"input itself"}));
    for (const char* flag : {"--report", "--log-file"}) {
      EXPECT_TRUE(refused(run(command_ + Words{flag, name}), {"overwrite a model"}));
    }
    EXPECT_TRUE(refused(run({"verify", "out.tbm", "--model", "in.tbm", "--html", name}),
                        {"overwrite a model"}));
  }
  EXPECT_TRUE(read_file("in.tbm") == input);
}

TEST_F(Safety, OutputsThatAreNoFile) {
  fs::create_directory("folder");
  ASSERT_EQ(::mkfifo("pipe", 0600), 0);
  for (const char* name : {"folder", "pipe"}) {
    EXPECT_TRUE(refused(convert("in.tbm", name, {"--force"}), {"not a regular file"}));
  }
  EXPECT_TRUE(refused(convert("in.tbm", "absent/out.tbm"), {"folder does not exist"}));
}

TEST_F(Safety, ALinkToWhatDoesNotExistYetIsFollowed) {
  fs::create_directory("disk");
  fs::create_symlink("model.tbm", "disk/latest");
  fs::create_symlink("disk/latest", "link");
  EXPECT_TRUE(succeeded(convert("in.tbm", "link", {"--dtype", "int8"})));
  EXPECT_TRUE(fs::is_symlink("link") && read_file("disk/model.tbm") == old_);
  fs::create_symlink("elsewhere/new", "folder");
  small_llama().write("models/a/model.tbm");
  EXPECT_TRUE(succeeded(run({"batch", "models", "folder"})));
  EXPECT_TRUE(fs::is_symlink("folder") && fs::exists("elsewhere/new/a/model.tbm"));
  fs::create_symlink("later/a/model.tbm", "report.json");
  EXPECT_TRUE(
      refused(run({"batch", "models", "later", "--report", "report.json"}), {"overwrite a model"}));
  fs::create_symlink("absent/../loop", "loop");
  EXPECT_TRUE(refused(convert("in.tbm", "loop"), {"loop", "symbolic links"}));
}

TEST_F(Safety, AReportStaysOutOfACheckpointThatTheBatchWrites) {
  tiny_llama().write("models/llama");
  EXPECT_TRUE(refused(run({"batch", "models", "all", "--report", "all/llama/config.json"}),
                      {"overwrite a model"}));
  EXPECT_TRUE(succeeded(run({"verify", "all/llama"})));
}

TEST_F(Safety, AReportThatNobodyReadsDoesNotOutlastAnInterrupt) {
  ASSERT_EQ(::mkfifo("pipe", 0600), 0);
  const Words command = command_ + Words{"--report", "pipe"};
  Process working(command, {"write:1:stop"});
  working.wait_until_stopped();
  working.send(SIGTERM);
  EXPECT_EQ(working.finish().status, -SIGTERM);

  fs::remove("out.tbm");
  Process waiting(command);
  while (!fs::exists("out.tbm")) ::usleep(1000);
  ::usleep(100000);  // Whether it waits by then or not, it must end.
  waiting.send(SIGTERM);
  EXPECT_EQ(waiting.finish().status, -SIGTERM);
}

TEST_F(Safety, LoadsNoLibraryFromTheCurrentFolder) {
  for (const char* name : {"libtbb.so.12", "libgomp.so.1"}) write_file(name, "not a library");
  whole_llama(64, 288).write("in");
  EXPECT_TRUE(
      succeeded(convert("in", "out", {"--method", "calibrated", "--calibration-tokens", "1024"})));
}

TEST_F(Safety, WritesThroughALinkAndTakesTheLongestName) {
  fs::create_symlink("out.tbm", "link");
  EXPECT_TRUE(succeeded(convert("in.tbm", "link")));
  EXPECT_TRUE(fs::is_symlink("link"));
  EXPECT_TRUE(succeeded(convert("in.tbm", std::string(255, 'x'))));
  EXPECT_TRUE(read_file("out.tbm") == read_file(std::string(255, 'x')));
}

}  // namespace
}  // namespace test
