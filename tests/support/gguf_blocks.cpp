#include <algorithm>
#include <array>
#include <cmath>

#include "support/gguf_file.hpp"

namespace test {
namespace {

constexpr std::array<float, 16> kIq4 = {-127, -104, -83, -65, -49, -35, -22, -10,
                                        1,    13,   25,  38,  53,  69,  89,  113};
constexpr std::array<float, 16> kFp4 = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

struct Block {
  std::string bytes;

  int byte(int at) const { return static_cast<uint8_t>(bytes.at(static_cast<size_t>(at))); }
  float signed_byte(int at) const { return static_cast<int8_t>(byte(at)); }
  float half(size_t at) const { return from_bytes(bytes.substr(at, 2), "fp16")[0]; }
  static std::pair<int, int> place(int start, int width, int stride, int index) {
    const int per_byte = 8 / width;
    return {start + stride * (index / (stride * per_byte)) + index % stride,
            width * (index / stride % per_byte)};
  }
  float field(int start, int width, int stride, int index) const {
    const auto [at, shift] = place(start, width, stride, index);
    return static_cast<float>(byte(at) >> shift & ((1 << width) - 1));
  }
  void set_field(int start, int width, int stride, int index, int value) {
    const auto [at, shift] = place(start, width, stride, index);
    bytes.at(static_cast<size_t>(at)) =
        static_cast<char>(byte(at) | (value & ((1 << width) - 1)) << shift);
  }
};

float k_weight(const Block& b, int i, float code) {
  const int j = i / 32;
  const int scale = j < 4 ? b.byte(4 + j) % 64 : b.byte(8 + j) % 16 + 16 * (b.byte(j) / 64);
  const int offset = j < 4 ? b.byte(8 + j) % 64 : b.byte(8 + j) / 16 + 16 * (b.byte(4 + j) / 64);
  return b.half(0) * static_cast<float>(scale) * code - b.half(2) * static_cast<float>(offset);
}

float weight_of(const std::string& type, const Block& b, int i) {
  const auto f = [&](int start, int width, int stride) { return b.field(start, width, stride, i); };
  const auto in = [](const auto& table, float code) { return table.at(static_cast<size_t>(code)); };
  const int j = i / 16;
  if (type == "q4_0") return b.half(0) * (f(2, 4, 16) - 8);
  if (type == "q4_1") return b.half(0) * f(4, 4, 16) + b.half(2);
  if (type == "q5_0") return b.half(0) * (f(6, 4, 16) + 16 * f(2, 1, 1) - 16);
  if (type == "q5_1") return b.half(0) * (f(8, 4, 16) + 16 * f(4, 1, 1)) + b.half(2);
  if (type == "q8_0") return b.half(0) * b.signed_byte(2 + i);
  if (type == "q2_k") {
    return b.half(80) * b.field(j, 4, 1, 0) * f(16, 2, 32) - b.half(82) * b.field(j, 4, 1, 1);
  }
  if (type == "q3_k") {
    return b.half(108) * (b.field(96, 4, 8, j) + 16 * b.field(104, 2, 4, j) - 32) *
           (f(32, 2, 32) + 4 * f(0, 1, 32) - 4);
  }
  if (type == "q4_k") return k_weight(b, i, f(16, 4, 32));
  if (type == "q5_k") return k_weight(b, i, f(48, 4, 32) + 16 * f(16, 1, 32));
  if (type == "q6_k") {
    return b.half(208) * b.signed_byte(192 + j) * (f(0, 4, 64) + 16 * f(128, 2, 32) - 32);
  }
  if (type == "iq4_nl") return b.half(0) * in(kIq4, f(2, 4, 16));
  if (type == "iq4_xs") {
    return b.half(0) * (b.field(4, 4, 1, j / 2) + 16 * b.field(2, 2, 1, j / 2) - 32) *
           in(kIq4, f(8, 4, 16));
  }
  return std::ldexp(1.0F, b.byte(0) - 128) * in(kFp4, f(1, 4, 16));
}

std::string fp4_block(const Floats& x, float peak) {
  const int byte = peak == 0 ? 0 : std::max(static_cast<int>(std::floor(std::log2(peak))) + 125, 0);
  Block block = {static_cast<char>(byte) + std::string(16, '\0')};
  for (int i = 0; i < 32; ++i) {
    const auto* const nearest = std::ranges::min_element(kFp4, {}, [&](float level) {
      return std::abs(std::ldexp(level, byte - 128) - x[static_cast<size_t>(i)]);
    });
    block.set_field(1, 4, 16, i, static_cast<int>(nearest - kFp4.begin()));
  }
  return block.bytes;
}

std::string closed_block(const std::string& type, const Floats& x) {
  float peak = 0;
  for (const float weight : x) peak = std::abs(weight) > std::abs(peak) ? weight : peak;
  if (type == "mxfp4") return fp4_block(x, std::abs(peak));
  const bool shifted = type.ends_with("_1");
  const float levels = type[1] == '4' ? 16 : 32;
  const float low = *std::ranges::min_element(x);
  float scale =
      shifted ? (*std::ranges::max_element(x) - low) / (levels - 1) : peak / (-levels / 2);
  if (type == "q8_0") scale = std::abs(peak) / 127;
  const float inverse = std::isinf(1 / scale) ? 0 : 1 / scale;
  Block block = {to_bytes(shifted ? Floats{scale, low} : Floats{scale}, "fp16")};
  const auto start = static_cast<int>(block.bytes.size());
  block.bytes.resize(gguf_types().at(type).bytes);
  for (int i = 0; i < 32; ++i) {
    const float weight = x[static_cast<size_t>(i)];
    if (type == "q8_0") {
      block.set_field(2, 8, 1, i, static_cast<int>(std::round(weight * inverse)));
      continue;
    }
    const float exact =
        shifted ? (weight - low) * inverse + 0.5F : weight * inverse + (levels / 2 + 0.5F);
    const auto code = static_cast<int>(std::min(exact, levels - 1));
    block.set_field(start + (levels == 32 ? 4 : 0), 4, 16, i, code);
    if (levels == 32) block.set_field(start, 1, 1, i, code >> 4);
  }
  return block.bytes;
}

}  // namespace

const std::map<std::string, GgufType>& gguf_types() {
  static const std::map<std::string, GgufType> kTypes = {
      {"fp32", {0, 1, 4}},      {"fp16", {1, 1, 2}},       {"bf16", {30, 1, 2}},
      {"q4_0", {2, 32, 18}},    {"q4_1", {3, 32, 20}},     {"q5_0", {6, 32, 22}},
      {"q5_1", {7, 32, 24}},    {"q8_0", {8, 32, 34}},     {"q2_k", {10, 256, 84}},
      {"q3_k", {11, 256, 110}}, {"q4_k", {12, 256, 144}},  {"q5_k", {13, 256, 176}},
      {"q6_k", {14, 256, 210}}, {"iq4_nl", {20, 32, 18}},  {"iq4_xs", {23, 256, 136}},
      {"mxfp4", {39, 32, 17}},  {"iq2_xs", {17, 256, 74}}, {"i32", {26, 1, 4}},
      {"retired", {4, 1, 1}}};
  return kTypes;
}

Floats decode_blocks(const std::string& type, const std::string& bytes) {
  const GgufType layout = gguf_types().at(type);
  if (layout.weights == 1) return from_bytes(bytes, type);
  Floats weights;
  for (size_t at = 0; at < bytes.size(); at += layout.bytes) {
    const Block block = {bytes.substr(at, layout.bytes)};
    for (size_t i = 0; i < layout.weights; ++i) {
      weights.push_back(weight_of(type, block, static_cast<int>(i)));
    }
  }
  return weights;
}

std::string closed_form(const std::string& type, const Floats& weights) {
  std::string bytes;
  for (auto at = weights.begin(); at != weights.end(); at += 32) {
    bytes += closed_block(type, {at, at + 32});
  }
  return bytes;
}

}  // namespace test
