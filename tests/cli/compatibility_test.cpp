// tests/data holds one output of each container, as released. They must never be regenerated.
#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

using Compatibility = Sandbox;

fs::path kept(const char* name) { return fs::path(TBQ_SOURCE_DIR) / "tests/data" / name; }

TEST_F(Compatibility, AVersionOneTbmStillOpens) {
  small_llama(16).write("in.tbm");
  EXPECT_THAT(run({"verify", kept("v1.tbm"), "--model", "in.tbm"}).out,
              HasSubstr("checksums are right; weights match"));
  ASSERT_TRUE(succeeded(run({"dequantize", "--model", kept("v1.tbm"), "--output", "decoded.tbm"})));
  const TbmFile decoded = TbmFile::read("decoded.tbm");
  for (const Blob& blob : TbmFile::read(kept("v1.tbm")).blobs) {
    EXPECT_EQ(decoded[blob.entry["name"]].decoded(), blob.decoded());
  }
}

TEST_F(Compatibility, AVersionOneCheckpointStillOpens) {
  tiny_llama("bf16", 32, 40).write("in", 2);
  EXPECT_THAT(run({"verify", kept("v1-checkpoint"), "--model", "in"}).out,
              HasSubstr("checksums are right; weights match"));
  ASSERT_TRUE(
      succeeded(run({"dequantize", "--model", kept("v1-checkpoint"), "--output", "decoded"})));
  for (const std::string module :
       {"model.layers.2.self_attn.k_proj", "model.layers.10.mlp.down_proj"}) {
    EXPECT_EQ(CheckpointFiles::read("decoded").arrays.at(module + ".weight").floats(),
              CheckpointFiles::read(kept("v1-checkpoint")).decoded(module));
  }
}

TEST_F(Compatibility, AVersionOneGgufStillOpens) {
  gguf_llama(1, 32).write("in.gguf");
  EXPECT_THAT(run({"verify", kept("v1.gguf"), "--model", "in.gguf"}).out,
              HasSubstr("checksums are right; weights match"));
  ASSERT_TRUE(succeeded(run({"dequantize", kept("v1.gguf"), "decoded.gguf"})));
  GgufFile decoded = GgufFile::read("decoded.gguf");
  for (const GgufTensor& tensor : GgufFile::read(kept("v1.gguf")).tensors) {
    EXPECT_EQ(decoded[tensor.name].decoded(), tensor.decoded());
  }
}

}  // namespace
}  // namespace test
