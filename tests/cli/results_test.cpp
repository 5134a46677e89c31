// inspect, verify and dequantize on .tbm files.
#include <re2/re2.h>
#include <xxhash.h>

#include "support/sandbox.hpp"

namespace test {
namespace {

class Results : public Sandbox {
 protected:
  Results() {
    source_.write("in.tbm");
    convert("in.tbm", "out.tbm", {"--scheme", "asymmetric", "--group-size", "100"});
  }

  static Result against_source(const Words& flags = {}) {
    return run(Words{"verify", "out.tbm", "--model", "in.tbm"} + flags);
  }

  TbmFile source_ = small_llama(256);
};

// docs/format.md, in its own words.
uint64_t documented_checksum(const Blob& blob) {
  std::string hashes;
  const auto add = [&](const std::string& bytes, size_t from, size_t to) {
    if (to > from) hashes += bytes_of(XXH3_64bits(&bytes[from], to - from));
  };
  const auto add_in_blocks = [&](const std::string& bytes) {
    for (size_t at = 0; at < bytes.size(); at += 262144) {
      add(bytes, at, std::min(at + 262144, bytes.size()));
    }
  };
  add_in_blocks(blob.header());
  if (blob.entry.contains("scale_count")) {
    const size_t count = blob.entry["num_weights"];
    const size_t group = blob.entry["group_size"] == 0
                             ? count
                             : std::min(blob.entry["group_size"].get<size_t>(), count);
    const size_t unit = group % 2 == 0 ? group : 2 * group;
    const size_t block = unit > 65536 ? 65536 : 65536 / unit * unit;
    const auto code_bytes = [&](size_t weights) {
      return blob.entry["dtype"] == "int4" ? (weights + 1) / 2 : weights;
    };
    const auto groups = [&](size_t weights) { return (weights + group - 1) / group; };
    const size_t scales_at = code_bytes(count);
    const size_t zeros_at = scales_at + 4 * groups(count);
    for (size_t from = 0; from < count; from += block) {
      const size_t to = std::min(from + block, count);
      add(blob.payload, code_bytes(from), code_bytes(to));
      add(blob.payload, scales_at + 4 * groups(from), scales_at + 4 * groups(to));
      if (blob.entry.contains("zp_count")) {
        add(blob.payload, zeros_at + groups(from), zeros_at + groups(to));
      }
    }
  } else {
    add_in_blocks(blob.payload);
  }
  add_in_blocks(blob.masks);
  return XXH3_64bits(hashes.data(), hashes.size());
}

TEST_F(Results, ChecksumsAreAsDocumented) {
  for (const Scheme scheme :
       {Scheme{4, false, 128}, {4, true, 7}, {8, true, 40001}, {4, false, 0}}) {
    ASSERT_TRUE(succeeded(
        convert("in.tbm", "out.tbm", flags_of(scheme) + Words{"--rule", "lm_head=keep"})));
    for (const Blob& blob : TbmFile::read("out.tbm").blobs) {
      EXPECT_EQ(std::stoull(blob.entry["xxh3"].get<std::string>(), nullptr, 16),
                documented_checksum(blob))
          << blob.entry;
    }
  }
}

TEST_F(Results, InspectAccountsForEveryByte) {
  const Json report = Json::parse(run({"inspect", "out.tbm", "--json"}).out);
  const size_t weights = size_t{11} * 256 * 256;
  size_t groups = 0;
  for (const Blob& blob : TbmFile::read("out.tbm").blobs) {
    groups += blob.entry.value("scale_count", size_t{0});
  }
  const size_t payload = weights / 2 + 5 * groups + 65536 + 1024;
  const size_t total = fs::file_size("out.tbm");
  EXPECT_EQ(report["bytes"], (Json{{"codes", weights / 2},
                                   {"scales", 4 * groups},
                                   {"zero_points", groups},
                                   {"masks", 65536},
                                   {"kept", 1024},
                                   {"other", total - payload},
                                   {"total", total}}));
  EXPECT_EQ(report["tensors"][2]["sparsity"], "2:4");
  EXPECT_THAT(run({"inspect", "out.tbm"}).out,
              AllOf(testing::ContainsRegex("q_proj.weight +256x256 +int4 +100, asymmetric +2:4"),
                    HasSubstr("--scheme asymmetric --group-size 100")));
}

TEST_F(Results, OneFlippedBitNamesItsTensor) {
  const std::string good = read_file("out.tbm");
  EXPECT_THAT(run({"verify", "out.tbm"}).out, HasSubstr("checksums are right"));
  for (const Blob& blob : TbmFile::parse(good).blobs) {
    const size_t end = 4096 + blob.payload.size();
    for (const size_t place : {size_t{17}, size_t{2000}, size_t{4096}, end - 1000, end - 1,
                               end + blob.masks.size() - 1}) {
      std::string damaged = good;
      damaged[blob.entry["offset"].get<size_t>() + place] ^= 4;
      write_file("out.tbm", damaged);
      const Result result = run({"verify", "out.tbm"});
      EXPECT_TRUE(refused(result, {blob.entry["name"]}));
      EXPECT_EQ(occurrences(result.err, "tensor '"), 1U);
    }
  }
  EXPECT_TRUE(refused(run({"dequantize", "--model", "out.tbm", "--output", "decoded.tbm"}),
                      {"lm_head", "checksum"}));
  EXPECT_FALSE(fs::exists("decoded.tbm"));
}

TEST_F(Results, WithoutChecksumsOnlyTheStructureIsChecked) {
  EXPECT_THAT(run({"verify", "in.tbm"}).out, HasSubstr("structure only"));
  fs::resize_file("in.tbm", 10000);
  const Result result = run({"verify", "in.tbm", "--json"});
  EXPECT_TRUE(refused(result, {"truncated"}));
  EXPECT_EQ(Json::parse(result.out)["ok"], false);
}

TEST_F(Results, ErrorsAreMeasuredAndCanGateABuild) {
  const Json report = Json::parse(against_source({"--json"}).out);
  const TbmFile result = TbmFile::read("out.tbm");
  double worst = 0;
  for (const Json& row : report["tensors"]) {
    const Floats original = source_[row["name"]].decoded();
    const Floats decoded = result[row["name"]].decoded();
    const double error = std::sqrt(squared_error(original, decoded) /
                                   squared_error(original, Floats(original.size())));
    float largest = 0;
    for (size_t index = 0; index < original.size(); ++index) {
      largest = std::max(largest, std::abs(original[index] - decoded[index]));
    }
    EXPECT_NEAR(row["relative_error"], error, 1e-5);
    EXPECT_EQ(row["max_abs_error"], largest);
    EXPECT_TRUE(error == 0 ? row["snr_db"].is_null()
                           : std::abs(row["snr_db"].get<double>() + 20 * std::log10(error)) < 1e-3);
    worst = std::max(worst, error);
  }
  EXPECT_TRUE(succeeded(against_source({"--max-error", std::to_string(worst * 1.01)})));
  EXPECT_TRUE(refused(against_source({"--max-error", std::to_string(worst * 0.99)}),
                      {"above --max-error"}));
}

TEST_F(Results, OtherWeightsFailEvenIfTheyAreClose) {
  const TbmFile original = source_;
  const auto expect_mismatch = [&](const Words& words) {
    std::exchange(source_, original).write("in.tbm");
    EXPECT_TRUE(refused(against_source(), words));
  };
  for (const char* method : {"minmax", "mse"}) {
    original.write("in.tbm");
    ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", {"--method", method})));
    Floats tuned = source_.blobs[0].decoded();
    for (float& weight : tuned) weight += 2e-5F;
    source_.blobs[0].payload = to_bytes(tuned, "fp32");
    expect_mismatch({"embed_tokens", "other weights"});
  }
  source_.blobs[1].payload[0] ^= 1;
  expect_mismatch({"layernorm", "other weights"});
  source_.blobs[2].masks[5] ^= 1;
  expect_mismatch({"q_proj", "masks"});
  source_.blobs.pop_back();
  expect_mismatch({"not made from", "lm_head"});
}

TEST_F(Results, AnErrorThatWasNotMeasuredIsNotShownAsZero) {
  ASSERT_TRUE(succeeded(run({"dequantize", "--model", "out.tbm", "--output", "back.tbm"})));
  const Words command = {"verify", "back.tbm", "--model", "in.tbm"};
  EXPECT_THAT(run(command).out, testing::ContainsRegex("embed_tokens.weight +fp32 +- +differs"));
  const Json first = Json::parse(run(command + Words{"--json"}).out)["tensors"][0];
  EXPECT_TRUE(first.at("relative_error").is_null() && first.at("max_abs_error").is_null());
}

TEST_F(Results, ThePageIsSelfContainedAndKeepsNamesAsText) {
  TbmFile{{random_matrix("</td><script>alert(1)</script>\"&", 8, 128)}}.write("in.tbm");
  convert("in.tbm", "out.tbm", {"--force"});
  for (int time = 0; time < 2; ++time) {
    ASSERT_TRUE(succeeded(against_source({"--html", "page.html"})));
  }
  const std::string page = read_file("page.html");
  EXPECT_EQ(occurrences(page, "&lt;/td&gt;&lt;script&gt;alert(1)&lt;/script&gt;&quot;&amp;"), 2U);
  EXPECT_EQ(occurrences(page, "<script"), 1U);
  EXPECT_THAT(page, AllOf(HasSubstr("<svg"), Not(HasSubstr("http")), Not(HasSubstr("src="))));
}

TEST_F(Results, TheChartsBarsStandAtTheErrorsOnItsAxis) {
  ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", {"--rule", "embed=int8"})));
  ASSERT_TRUE(succeeded(against_source({"--html", "page.html"})));
  const std::string page = read_file("page.html");
  const TbmFile result = TbmFile::read("out.tbm");
  std::map<double, double> height_of_tick;
  re2::StringPiece rest(page);
  for (double y = 0, tick = 0;
       RE2::FindAndConsume(&rest, R"re(<text x="50" y="([\d.]+)"[^>]*>([\d.]+)<)re", &y, &tick);) {
    height_of_tick[tick] = y;
  }
  ASSERT_GE(height_of_tick.size(), 2U);
  const double base = height_of_tick.at(0);
  const double per_pixel =
      height_of_tick.rbegin()->first / (base - height_of_tick.rbegin()->second);
  size_t bars = 0;
  std::string name;
  for (double top = 0, label = 0;
       RE2::FindAndConsume(&rest, R"re(<rect[^>]* y="([\d.]+)"[^>]*><title>(\S+): ([\d.]+))re",
                           &top, &name, &label);
       ++bars) {
    const Floats original = source_[name].decoded();
    const double error = std::sqrt(squared_error(original, result[name].decoded()) /
                                   squared_error(original, Floats(original.size())));
    EXPECT_NEAR(label, error, 1e-4);
    EXPECT_NEAR((base - top) * per_pixel, error, 1e-4);
  }
  EXPECT_EQ(bars, 5U);
}

TEST_F(Results, EachTensorsMethodIsRecorded) {
  ASSERT_TRUE(succeeded(
      convert("in.tbm", "out.tbm", {"--rule", "embed=int4,mse", "--rule", "mse|head=int8"})));
  EXPECT_EQ(TbmFile::read("out.tbm").index["tb_quant"]["methods"],
            (Json{{"model.embed_tokens.weight", "mse"}}));
  // minmax never clips, so a far larger peak shows that the weights are others.
  Floats weights = source_.blobs.back().decoded();
  *std::ranges::max_element(weights) *= 2;
  source_.blobs.back().payload = to_bytes(weights, "fp32");
  source_.write("in.tbm");
  EXPECT_TRUE(refused(against_source(), {"lm_head", "other weights"}));
}

TEST_F(Results, DequantizeWritesTheDecodedWeights) {
  source_.blobs.push_back(dense("conv", {16, 3}, noise(432, 1)));
  source_.write("in.tbm");
  const Words command = {"dequantize", "--model", "out.tbm", "--output", "decoded.tbm"};
  for (const Scheme scheme : {Scheme{4, true, 7}, {8, false, 70001}}) {
    ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", flags_of(scheme) + Words{"--force"})));
    write_file("decoded.tbm", "");
    EXPECT_TRUE(refused(run(command), {"--force"}));
    ASSERT_TRUE(succeeded(run(command + Words{"--force"})));
    const TbmFile quantized = TbmFile::read("out.tbm");
    TbmFile decoded = TbmFile::read("decoded.tbm");
    EXPECT_EQ(decoded.index, source_.index);
    for (size_t index = 0; index < source_.blobs.size(); ++index) {
      Blob& blob = decoded.blobs.at(index);
      EXPECT_TRUE(blob.decoded() == quantized.blobs[index].decoded() &&
                  blob.masks == source_.blobs[index].masks);
      blob.entry.erase("offset");
      source_.blobs[index].entry["dtype"] = "fp32";
      EXPECT_EQ(blob.entry, source_.blobs[index].entry);
    }
  }
  EXPECT_TRUE(refused(run({"dequantize", "--model", "in.tbm", "--output", "again.tbm"}),
                      {"not quantized"}));
}

}  // namespace
}  // namespace test
