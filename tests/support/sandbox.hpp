// A fixture that works in a folder of its own, and matchers for a run's result.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "support/checkpoint_files.hpp"
#include "support/process.hpp"

namespace test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// A sanitizer needs more memory and address space than the limits that some tests set.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

class Sandbox : public testing::Test {
 protected:
  Sandbox();
  ~Sandbox() override;

 private:
  fs::path previous_ = fs::current_path();
  fs::path root_;
};

Result convert(const std::string& model, const std::string& output, const Words& flags = {},
               const Launch& launch = {});
Words flags_of(Scheme scheme);

testing::AssertionResult succeeded(const Result& result);
// Exit status 1, with all of the words on standard error.
testing::AssertionResult refused(const Result& result, const Words& words, int status = 1);

Words names_in(const fs::path& folder);
size_t occurrences(const std::string& text, const std::string& part);
// "CALL:N:ERRNO"
std::string fault(const std::string& call, int turn, int code);
// `quick`, or `full` if TBQ_FULL_CAMPAIGNS is set.
size_t rounds(size_t quick, size_t full);

}  // namespace test
