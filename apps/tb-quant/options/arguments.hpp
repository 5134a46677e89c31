#pragma once

#include <variant>

#include "batch/share.hpp"
#include "jobs/conversion.hpp"

namespace tbq {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;

enum class Command { Convert, Batch, Inspect, Verify, Evaluate, Dequantize };

struct Arguments {
  Command command = Command::Convert;
  std::string model;  // Or a batch's source folder, or what verify compares with.
  std::string output;
  std::string file;  // To inspect, verify or evaluate.
  ConversionOptions options;
  bool has_many_models = false;  // A batch, or a folder to verify.
  std::vector<std::string> excluded;
  Share share;
  bool json = false;
  bool print_rules = false;
  std::optional<double> max_error;
  std::optional<double> max_kl;
  std::string tokens;
  uint64_t seed = 0;
  std::string html;
  std::string report;
  std::string progress = "auto";
  std::string log_level = "info";
  std::string log_file;
  std::string config;
};

// An exit status if there is nothing to run, as after --help. Throws usage errors.
std::variant<Arguments, int> parse_arguments(std::span<char*> words);

}  // namespace tbq
