#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

class BadGguf : public Sandbox {
 protected:
  static void expect_refusal(const std::string& content, const Words& words,
                             const Words& flags = {}) {
    write_file("in.gguf", content);
    EXPECT_TRUE(refused(run(Words{"in.gguf", "out.gguf"} + flags), words + Words{"; "}));
    EXPECT_TRUE(!fs::exists("out.gguf") && count_temporaries(".") == 0);
  }

  std::string patched(size_t offset, const std::string& bytes) const {
    return good_.bytes().replace(offset, bytes.size(), bytes);
  }

  std::string with(const GgufTensor& tensor) const {
    GgufFile file = good_;
    file.tensors.push_back(tensor);
    return file.bytes();
  }

  GgufFile good_ = gguf_llama(1);
};

TEST_F(BadGguf, CutOffAnywhere) {
  const std::string bytes = good_.bytes();
  for (size_t size = 4; size < bytes.size(); size += size < 700 ? 37U : 3001U) {
    expect_refusal(bytes.substr(0, size), {"in.gguf: truncated"});
  }
}

TEST_F(BadGguf, BadHeaders) {
  expect_refusal(patched(4, std::string("\0\0\0\3", 4)), {"byte order"});
  expect_refusal(patched(4, "\1"), {"version 1"});
  expect_refusal(patched(8, bytes_of(uint64_t{1} << 60)), {"tensors, past the file's size"});
  expect_refusal(patched(16, bytes_of(UINT64_MAX)), {"keys, past the file's size"});
  expect_refusal(patched(24, bytes_of(UINT64_MAX)), {"bytes of text, past"});
  GgufFile file = good_;
  file.keys["nested"] = bytes_of<uint32_t>(9) + bytes_of<uint32_t>(9) + bytes_of<uint64_t>(0);
  expect_refusal(file.bytes(), {"'nested'"});
  file = good_;
  file.keys["general.alignment"] = gguf_u32(48);
  expect_refusal(file.bytes(), {"power of two"});
}

TEST_F(BadGguf, BadTensors) {
  expect_refusal(with({"odd", {1}, "retired", "x"}), {"'odd'", "unknown type 4"});
  expect_refusal(with({"huge", {UINT64_MAX, 256}, "fp16", ""}), {"'huge'", "cut off"});
  expect_refusal(with({"ragged", {2, 16}, "q4_0", ""}), {"'ragged'", "whole blocks"});
  expect_refusal(with(good_.tensors[0]), {"token_embd", "two have"});
  for (const auto& [value, word] : {std::pair(NAN, "NaN"), {1e9F, "beyond"}}) {
    Floats weights(512, 1);
    weights[300] = value;
    for (const char* type : {"q4_k", "q8_0", "f16"}) {
      expect_refusal(with(gguf_tensor("w.weight", {2, 256}, weights, "fp32")),
                     {"'w.weight'", word, "element 300"}, {type});
    }
  }
}

TEST_F(BadGguf, OtherTypesAreListedButNeitherReadNorWritten) {
  expect_refusal(with({"w", {1, 256}, "iq2_xs", std::string(74, 'x')}),
                 {"already quantized", "iq2_xs"});
  EXPECT_THAT(run({"inspect", "in.gguf"}).out, testing::ContainsRegex("w +1x256 +iq2_xs"));
  EXPECT_TRUE(refused(run({"dequantize", "in.gguf", "out.gguf"}), {"cannot decode"}));
  EXPECT_TRUE(refused(run({"in.gguf", "out.gguf", "IQ2_XS"}), {"'IQ2_XS'", "q4_k_m"}, 2));
  expect_refusal(good_.bytes(), {"int8 does not apply"}, {"int8"});
  expect_refusal(good_.bytes(), {"group size"}, {"--group-size", "64"});
  expect_refusal(good_.bytes(), {"names a preset"}, {"--rule", "attn=q4_k_m"});
}

TEST_F(BadGguf, MissingAndRenamedParts) {
  good_.write_split("big", 2);
  expect_refusal(read_file("big-00001-of-00002.gguf"), {"one of 2 parts"});
  fs::remove("big-00002-of-00002.gguf");
  EXPECT_TRUE(
      refused(run({"big-00001-of-00002.gguf", "out.gguf"}), {"00002-of-00002.gguf", "missing"}));
}

TEST_F(BadGguf, BadImportance) {
  const std::string name = "blk.0.attn_q.weight";
  const std::string whole = imatrix_dat({{name, Floats(256, 1)}});
  for (const auto& [content, word] : std::map<std::string, std::string>{
           {imatrix_dat({{name, Floats(128, 1)}}), "another model"},
           {imatrix_gguf({{"blk.7.attn_q.weight", Floats(256, 1)}}, 256).bytes(),
            "no tensor 'blk.7"},
           {imatrix_dat({{name, Floats(256, NAN)}}), "non-finite"},
           {whole.substr(0, 500), "truncated"},
           {good_.bytes(), "not an importance matrix"},
           {"some text", "not an importance matrix"}}) {
    write_file("imatrix", content);
    expect_refusal(good_.bytes(), {"imatrix: ", word}, {"--imatrix", "imatrix"});
  }
}

}  // namespace
}  // namespace test
