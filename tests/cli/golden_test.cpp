// Released recipes must keep giving the same tensors. The hashes come from version 0.1.0, and a
// change that moves one changes what users get.
#include <xxhash.h>

#include "support/sandbox.hpp"

namespace test {
namespace {

using Golden = Sandbox;

struct Pinned {
  const char* flags;
  uint64_t hash;
};

void expect_hashes(const std::string& source, const std::vector<Pinned>& cases,
                   const std::function<std::string(const fs::path&)>& tensors_of) {
  for (const auto& [flags, expected] : cases) {
    fs::remove_all("out");
    std::istringstream line(flags);
    ASSERT_TRUE(
        succeeded(convert(source, "out", Words(std::istream_iterator<std::string>(line), {}))));
    const std::string bytes = tensors_of("out");
    const uint64_t found = XXH3_64bits(bytes.data(), bytes.size());
    EXPECT_EQ(found, expected) << "{\"" << flags << "\", 0x" << std::hex << found << "},";
  }
}

std::string blobs_of(const fs::path& path) {
  std::string bytes;
  for (const Blob& blob : TbmFile::read(path).blobs) {
    bytes += blob.header() + blob.payload + blob.masks + blob.entry["xxh3"].get<std::string>();
  }
  return bytes;
}

std::string arrays_of(const fs::path& path) {
  std::string bytes;
  for (const auto& [name, array] : CheckpointFiles::read(path).arrays) {
    bytes += name + array.dtype + Json(array.shape).dump() + array.data;
  }
  return bytes;
}

TEST_F(Golden, Tbm) {
  small_llama(200).write("in.tbm");
  expect_hashes(
      "in.tbm",
      {{"", 0xd27bacd00270796c},
       {"--method mse", 0x871991b22bc2263c},
       {"--dtype int8 --group-size row", 0x755b416c7a22db0f},
       {"--dtype int8 --scheme asymmetric --method mse --group-size 33", 0x95b8e1e8575a3873},
       {"--scheme asymmetric --group-size 70001", 0xdbb939e03d3eb9e1},
       {"--method mse --group-size tensor", 0x2b45d8ba2da57921}},
      blobs_of);
}

TEST_F(Golden, Checkpoint) {
  tiny_llama("bf16", 256, 640).write("bf16", 2);
  expect_hashes("bf16",
                {{"", 0x484ec200c2162fe9},
                 {"--method minmax", 0x24adfc3233f9a809},
                 {"--scheme asymmetric --group-size 32", 0x559e6fcad5006274},
                 {"--dtype int8 --group-size row --method minmax", 0xfb70dea4e1ffcfaf}},
                arrays_of);
  tiny_llama("fp16", 130, 1001).write("fp16");
  expect_hashes("fp16",
                {{"--group-size row", 0xbae58f31c829beb8},
                 {"--dtype int8 --scheme asymmetric --group-size row", 0x755e18af7579da67},
                 {"--scheme asymmetric --method minmax --group-size row", 0x30dd40fb793c42b0}},
                arrays_of);
}

}  // namespace
}  // namespace test
