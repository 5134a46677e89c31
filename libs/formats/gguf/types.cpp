#include "formats/gguf/types.hpp"

#include <algorithm>

#include "codecs/blocks/blocks.hpp"
#include "codecs/plain.hpp"

namespace tbq::gguf {
namespace {

std::vector<TensorType> make_table() {
  const auto foreign = [](const char* name) { return opaque_codec(name, Encoding::Kind::Foreign); };
  return {{0, 1, 4, float_codec(FloatType::F32)},
          {1, 1, 2, float_codec(FloatType::F16)},
          {2, 32, 18, blocks::q4_0()},
          {3, 32, 20, blocks::q4_1()},
          {6, 32, 22, blocks::q5_0()},
          {7, 32, 24, blocks::q5_1()},
          {8, 32, 34, blocks::q8_0()},
          {9, 32, 36, foreign("q8_1")},
          {10, 256, 84, blocks::q2_k(), "q4_0"},
          {11, 256, 110, blocks::q3_k(), "q4_0"},
          {12, 256, 144, blocks::q4_k(), "q5_0"},
          {13, 256, 176, blocks::q5_k(), "q5_1"},
          {14, 256, 210, blocks::q6_k(), "q8_0"},
          {15, 256, 292, foreign("q8_k")},
          {16, 256, 66, foreign("iq2_xxs")},
          {17, 256, 74, foreign("iq2_xs")},
          {18, 256, 98, foreign("iq3_xxs")},
          {19, 256, 50, foreign("iq1_s")},
          {20, 32, 18, blocks::iq4_nl()},
          {21, 256, 110, foreign("iq3_s")},
          {22, 256, 82, foreign("iq2_s")},
          {23, 256, 136, blocks::iq4_xs(), "iq4_nl"},
          {24, 1, 1, opaque_codec("i8")},
          {25, 1, 2, opaque_codec("i16")},
          {26, 1, 4, opaque_codec("i32")},
          {27, 1, 8, opaque_codec("i64")},
          {28, 1, 8, float_codec(FloatType::F64)},
          {29, 256, 56, foreign("iq1_m")},
          {30, 1, 2, float_codec(FloatType::BF16)},
          {34, 256, 54, foreign("tq1_0")},
          {35, 256, 66, foreign("tq2_0")},
          {39, 32, 17, blocks::mxfp4()},
          {40, 64, 36, foreign("nvfp4")},
          {41, 128, 18, foreign("q1_0")},
          {42, 64, 18, foreign("q2_0")},
          {43, 1, 1, foreign("f8_e4m3")}};
}

}  // namespace

std::span<const TensorType> tensor_types() {
  static const std::vector<TensorType> kTable = make_table();
  return kTable;
}

const TensorType* type_named(std::string_view name) {
  if (name == "f16") name = "fp16";
  if (name == "f32") name = "fp32";
  const auto found = std::ranges::find(
      tensor_types(), name, [](const TensorType& type) -> auto& { return type.codec->name(); });
  return found == tensor_types().end() ? nullptr : &*found;
}

}  // namespace tbq::gguf
