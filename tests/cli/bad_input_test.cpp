// Every kind of bad .tbm gets its own message, and leaves nothing behind.
#include <sys/stat.h>

#include "support/sandbox.hpp"

namespace test {
namespace {

class BadInput : public Sandbox {
 protected:
  static void expect_refusal(const std::string& content, const Words& words,
                             const Words& flags = {}) {
    write_file("bad.tbm", content);
    EXPECT_TRUE(refused(convert("bad.tbm", "out.tbm", flags), words + Words{"bad.tbm: ", "; "}));
    EXPECT_EQ(std::distance(fs::directory_iterator("."), {}), 1);
  }

  std::string with_entry(const std::string& key, const Json& value) const {
    return with_index(good_, [&](Json& index) { index["tensors"][1][key] = value; });
  }

  std::string with_header(size_t offset, const std::string& bytes) const {
    return std::string(good_).replace(kSecondBlob + offset, bytes.size(), bytes);
  }

  static constexpr size_t kSecondBlob = 4096 + 8 * 32 * 4;
  const std::string good_ =
      TbmFile{{random_matrix("first", 8, 32), sparse_matrix("second", 8, 32)}}.bytes();
};

TEST_F(BadInput, FilesThatAreNoModel) {
  expect_refusal("", {"empty"});
  expect_refusal("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
                 {"Git LFS", "git lfs pull"});
  expect_refusal("tjgg" + std::string(5000, '\3'), {"before GGUF"});
  expect_refusal("PK\3\4 and more", {"pickle"});
  expect_refusal("just some text", {"not a .tbm"});
  expect_refusal(TbmFile().bytes(), {"no tensors"});
}

TEST_F(BadInput, PathsThatAreNoFile) {
  EXPECT_TRUE(refused(convert("absent.tbm", "out.tbm"), {"absent.tbm", "No such file"}));
  ASSERT_EQ(::mkfifo("pipe.tbm", 0600), 0);
  EXPECT_TRUE(refused(convert("pipe.tbm", "out.tbm"), {"not a regular file"}));
  EXPECT_TRUE(refused(convert(".", "out.tbm"), {"tb-quant batch"}));
}

TEST_F(BadInput, ALoneBlob) {
  write_file("w.tb", good_.substr(0, kSecondBlob));
  EXPECT_TRUE(refused(convert("w.tb", "out.tbm"), {"w.tb: a lone .tb blob"}));
}

TEST_F(BadInput, CutOffAnywhere) {
  for (size_t size = 4; size < good_.size(); size += size < good_.size() - 20 ? 499U : 1U) {
    expect_refusal(good_.substr(0, size), {"truncated"});
  }
}

TEST_F(BadInput, AlreadyQuantized) {
  write_file("bad.tbm", good_);
  ASSERT_TRUE(succeeded(convert("bad.tbm", "done.tbm")));
  fs::rename("done.tbm", "bad.tbm");
  expect_refusal(read_file("bad.tbm"), {"already quantized"});
}

TEST_F(BadInput, BadHeaders) {
  expect_refusal(with_header(0, "XXXX"), {"'second'", "magic"});
  expect_refusal(with_header(4, "\2"), {"'second'", "version 2"});
  expect_refusal(with_header(48, "\5"), {"'second'", "precision"});
  expect_refusal(with_header(32, bytes_of(UINT64_MAX - 10)), {"'second'", "outside"});
  expect_refusal(with_header(40, bytes_of<uint64_t>(4100)), {"'second'", "overlap"});
  expect_refusal(
      with_index(with_header(16, bytes_of(uint64_t{1} << 62)),
                 [](Json& index) { index["tensors"][1]["num_weights"] = uint64_t{1} << 62; }),
      {"'second'", "outside"});
}

TEST_F(BadInput, BadIndexEntries) {
  for (const char* key : {"num_weights", "num_mask_bytes", "nm_n", "nm_m"}) {
    expect_refusal(with_entry(key, 9), {"'second'", "disagrees", key});
  }
  expect_refusal(with_entry("dtype", "fp16"), {"'second'", "disagrees"});
  expect_refusal(with_entry("offset", UINT64_MAX), {"'second'", "outside"});
  for (const Json& value : {Json(-1), Json(1.5), Json("0"), Json()}) {
    expect_refusal(with_entry("offset", value), {"'second'", "offset"});
  }
  expect_refusal(with_entry("shape", 3), {"'second'", "shape"});
  expect_refusal(with_entry("shape", {7, 32}), {"'second'", "7 rows"});
  expect_refusal(with_entry("name", "first"), {"'first'", "repeats"});
  expect_refusal(with_entry("name", 5), {"no name"});
  expect_refusal(with_index(good_,
                            [](Json& index) {
                              index["tensors"].emplace_back(Json(index["tensors"][0]))["name"] =
                                  "twin";
                            }),
                 {"'first'", "'twin'", "overlap"});
}

TEST_F(BadInput, BadIndexes) {
  expect_refusal(with_index_text(good_, "{}"), {"index", "tensors"});
  expect_refusal(with_index_text(good_, "[1]"), {"index", "object"});
  expect_refusal(with_index_text(good_, R"({"tensors":[],"tensors":[]})"), {"repeats"});
  expect_refusal(with_index_text(good_, "{\"a\":\"\xFF\"}"), {"UTF-8"});
  expect_refusal(with_index_text(good_, R"({"a":[{"b":1,"c":2,"\u0062":3}]})"), {"repeats", "'b'"});
  for (const char* text :
       {R"({"a":"\uDC00"})", R"({"a":"\uD800"})", R"({"a":01})", R"({"a":1} {})"}) {
    expect_refusal(with_index_text(good_, text), {"not valid UTF-8 JSON"});
  }
  expect_refusal(
      with_index_text(good_, "{\"a\":" + std::string(64, '[') + std::string(64, ']') + '}'),
      {"limit of 64"});
  expect_refusal(with_index_text(good_, R"({"tensors":[{"name":NaN}]})"), {"no name"});
  expect_refusal(with_index_text(good_, R"({NaN :1})"), {"not valid"});
  expect_refusal(with_index_text(good_, R"({"a":[NaN,NaN,?]})"), {"its byte 15:"});
  expect_refusal(with_index_text(good_, std::string(100000, '[')), {"index", "limit of 64"});
  expect_refusal(with_index_text(good_, "{" + std::string(size_t{96} << 20, ' ') + "}"),
                 {"index", "limit of 100 MB"});
}

TEST_F(BadInput, TheFirstBadWeightIsNamed) {
  for (const auto& [value, type, word] : {std::tuple(NAN, "fp32", "NaN"),
                                          {-INFINITY, "fp16", "infinity"},
                                          {2e38F, "fp64", "beyond"}}) {
    Floats weights(size_t{3} << 20, 0.5F);
    weights[1500001] = weights[1500002] = weights[3000000] = value;
    const std::string content =
        TbmFile{{random_matrix("fine", 4, 4), dense("layer.7", {3072, 1024}, weights, type)}}
            .bytes();
    for (const char* size : {"128", "tensor"}) {
      expect_refusal(content, {"'layer.7'", word, "element 1500001"}, {"--group-size", size});
    }
  }
}

TEST_F(BadInput, NamesCannotActOnATerminal) {
  // NOLINTNEXTLINE(misc-misleading-bidirectional): that is what is being tested.
  const std::string name = "\x1b[2J\n\xC2\x9B\xE2\x80\xAE";
  const std::string shown = R"(\x1b[2J\x0a\xc2\x9b\xe2\x80\xae)";
  expect_refusal(TbmFile{{dense(name, {2, 2}, {NAN, 0, 0, 0})}}.bytes(), {shown});
  EXPECT_THAT(run({"inspect", "bad.tbm"}).out, HasSubstr(shown));
  EXPECT_THAT(convert("bad.tbm", "out.tbm", {"--dry-run"}).out, HasSubstr(shown));
  EXPECT_THAT(run({"inspect", "bad.tbm", "--json"}).out, HasSubstr(R"(\u001b[2J\n\u009b\u202e)"));
}

}  // namespace
}  // namespace test
