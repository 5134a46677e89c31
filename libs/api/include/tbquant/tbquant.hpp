// tb-quant as a library. This header is the whole public interface.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace tbquant {

struct Progress {
  std::uint64_t done_bytes = 0;  // Of the input.
  std::uint64_t total_bytes = 0;

  // While a model is being calibrated.
  std::string phase;
  std::uint64_t layer = 0;  // From 1, or 0 outside the layers.
  std::uint64_t layers = 0;
};

struct Options {
  // Spelled as on the command line. What is left empty takes the same default as there.
  std::string dtype;
  std::string scheme;
  std::string group_size;
  std::string method;
  std::vector<std::string> rules;

  unsigned threads = 0;          // 0 for every CPU that the process may use.
  std::uint64_t max_memory = 0;  // In bytes; 0 for no limit.
  bool force = false;
  bool sync = true;

  // Called from worker threads, one call at a time. If it throws, the conversion is abandoned
  // and convert() throws the same.
  std::function<void(const Progress&)> on_progress;
  std::stop_token stop_token;

  // Globs for more files to copy from a checkpoint's folder.
  std::vector<std::string> copy;

  // For GGUF.
  bool pure = false;
  std::filesystem::path imatrix;
  std::string max_size;

  // For the calibrated method.
  std::filesystem::path calibration;
  std::optional<std::uint64_t> calibration_tokens;
  std::optional<std::uint64_t> seed;

  std::string format;  // Of the output, if its name does not say.
};

struct VerifyOptions {
  std::filesystem::path model;  // The source, to compare every weight with.
  std::optional<double> max_error;
  unsigned threads = 0;
  std::stop_token stop_token;
};

struct Summary {
  std::uint64_t quantized_tensors = 0;
  std::uint64_t kept_tensors = 0;
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  std::vector<std::string> notes;  // What the command line would log.
};

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Cancelled : public Error {
 public:
  using Error::Error;
};

// Quantizes a GGUF, a checkpoint or a .tbm. The output appears whole or not at all.
// Throws Error, or Cancelled after a stop request.
Summary convert(const std::filesystem::path& model, const std::filesystem::path& output,
                const Options& options = {});

// These return what the commands print with --json. A damaged model is an Error for the first,
// and for the second a result that is not "ok".
std::string inspect(const std::filesystem::path& file);
std::string verify(const std::filesystem::path& file, const VerifyOptions& options = {});

}  // namespace tbquant

#pragma GCC visibility pop
