// A slow, plain statement of docs/format.md's arithmetic. It shares no code with the product.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace test {

using Floats = std::vector<float>;

struct Scheme {
  int bits = 4;
  bool asymmetric = false;
  size_t group = 128;
};

// Symmetric codes are signed, with zero-points of 0.
struct Codes {
  std::vector<int> codes;
  Floats scales;
  std::vector<int> zeros;

  Floats decoded(size_t group) const;
  bool operator==(const Codes&) const = default;
};

// `scale_type` is "fp32", "fp16" or "bf16".
Codes minmax(const Floats& weights, Scheme scheme, const std::string& scale_type = "fp32");
// Two's complement, low nibble first.
std::string packed(const std::vector<int>& codes, int bits);

// Between floats and the bytes of "fp32", "fp16", "bf16" or "fp64", rounding to nearest.
std::string to_bytes(const Floats& values, const std::string& type);
Floats from_bytes(const std::string& bytes, const std::string& type);

double squared_error(const Floats& a, const Floats& b, size_t begin = 0, size_t end = SIZE_MAX);

// The same on every platform, unlike the standard distributions. `freedom` above 0 gives Student's
// t.
Floats noise(size_t count, uint64_t seed, int freedom = 0);
// Zeroes the two smallest of every four.
Floats pruned(Floats weights);

}  // namespace test
