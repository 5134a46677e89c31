#include "support/sandbox.hpp"

namespace test {

Sandbox::Sandbox() {
  std::string pattern = fs::temp_directory_path() / "tbq-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  root_ = pattern;
  fs::current_path(root_);
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  fs::current_path(previous_, ignored);
  fs::remove_all(root_, ignored);
}

Result convert(const std::string& model, const std::string& output, const Words& flags,
               const Launch& launch) {
  return run(Words{"--model", model, "--output", output} + flags, launch);
}

Words flags_of(Scheme scheme) {
  return {"--dtype",      "int" + std::to_string(scheme.bits),
          "--scheme",     scheme.asymmetric ? "asymmetric" : "symmetric",
          "--group-size", std::to_string(scheme.group)};
}

testing::AssertionResult succeeded(const Result& result) { return refused(result, {}, 0); }

testing::AssertionResult refused(const Result& result, const Words& words, int status) {
  const auto is_said = [&](const std::string& word) { return occurrences(result.err, word) > 0; };
  return testing::AssertionResult(result.status == status && std::ranges::all_of(words, is_said))
         << "status " << result.status << ", wanted " << status << " and "
         << testing::PrintToString(words) << '\n'
         << result.err << result.out.substr(0, 2000);
}

Words names_in(const fs::path& folder) {
  Words names;
  for (const auto& [name, content] : read_tree(folder)) names.push_back(name);
  return names;
}

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::string fault(const std::string& call, int turn, int code) {
  return call + ':' + std::to_string(turn) + ':' + std::to_string(code);
}

size_t rounds(size_t quick, size_t full) {
  return std::getenv("TBQ_FULL_CAMPAIGNS") != nullptr ? full : quick;
}

}  // namespace test
