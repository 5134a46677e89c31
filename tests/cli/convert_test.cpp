// What a .tbm conversion writes.
#include <fstream>
#include <random>

#include "support/sandbox.hpp"

namespace test {
namespace {

using Convert = Sandbox;

void expect_minmax(const Blob& source, const Blob& result, Scheme scheme) {
  SCOPED_TRACE(result.entry.dump());
  const Codes expected = minmax(source.decoded(), scheme);
  std::string payload = packed(expected.codes, scheme.bits) + to_bytes(expected.scales, "fp32");
  if (scheme.asymmetric) payload += packed(expected.zeros, 8);
  EXPECT_TRUE(result.payload == payload);
  EXPECT_TRUE(result.masks == source.masks);
  EXPECT_EQ(result.entry["scale_count"], expected.scales.size());
  EXPECT_EQ(result.entry.value("zp_count", size_t{0}),
            scheme.asymmetric ? expected.scales.size() : 0);
  EXPECT_EQ(result.entry["offset"].get<size_t>() % 64, 0U);
}

TEST_F(Convert, RandomModelsFollowTheFormula) {
  std::mt19937_64 random(1);
  const Words types = {"fp32", "fp16", "bf16", "fp64"};
  for (const size_t group : {1U, 7U, 32U, 100U, 128U, 4097U, 32769U, 65536U, 70001U, 4294967295U}) {
    TbmFile model = {{sparse_matrix("sparse", 12, 52, group),
                      random_matrix("large", 401, 509, group, types[random() % 4])}};
    for (const std::string& type : types) {
      model.blobs.push_back(
          random_matrix(type, 2 + random() % 40, 2 + random() % 300, group, type));
    }
    write_file("in.tbm", model.bytes(random() % 8));
    for (const bool asymmetric : {false, true}) {
      const Scheme scheme = {random() % 2 == 0 ? 4 : 8, asymmetric, group};
      ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", flags_of(scheme) + Words{"--force"})));
      const TbmFile result = TbmFile::read("out.tbm");
      for (size_t index = 0; index < model.blobs.size(); ++index) {
        expect_minmax(model.blobs[index], result.blobs.at(index), scheme);
      }
      EXPECT_EQ(result.blobs[0].entry["group_size"], group);
      EXPECT_TRUE(succeeded(run({"verify", "out.tbm", "--model", "in.tbm"})));
    }
  }
}

TEST_F(Convert, RowAndTensorGroupsAndTheMeaningOfZero) {
  const TbmFile model = {{dense("conv", {16, 3}, noise(432, 1)), random_matrix("merged", 20000, 1),
                          random_matrix("merged2", 20000, 1)}};
  model.write("in.tbm");
  for (const auto& [bits, size, per_row] :
       {std::tuple(8, "0", true), {4, "row", true}, {4, "0", false}, {8, "tensor", false}}) {
    const Result done = convert("in.tbm", "out.tbm",
                                {"--dtype", "int" + std::to_string(bits), "--group-size", size});
    const TbmFile result = TbmFile::read("out.tbm");
    expect_minmax(model["conv"], result["conv"], {bits, false, per_row ? 27U : 432U});
    expect_minmax(model["merged"], result["merged"], {bits, false, per_row ? 128U : 20000U});
    EXPECT_EQ(result["conv"].entry["group_size"], per_row ? 27 : 0);
    EXPECT_EQ(result["conv"].entry["shape"], Json({16, 27}));
    EXPECT_EQ(result["conv"].entry["source_shape"], Json({16, 3}));
    EXPECT_EQ(occurrences(done.err, "lost their row length"), per_row ? 1U : 0U);
  }
}

TEST_F(Convert, KeptTensorsBecomeFp32WhateverTheyHold) {
  const TbmFile model = {
      {random_matrix("LayerNorm.w", 8, 8, 1, "fp16"),
       dense("attn.BIAS", {2, 2}, {-INFINITY, 1, 2, 3}, "bf16"),
       random_matrix("moe.gate.weight", 8, 8, 1, "fp64"), random_matrix("router.weight", 8, 8),
       dense("empty", {0, 4}, {}), dense("runtime_vector", {20000, 0}, noise(20000, 1)),
       dense("flat", {20000}, noise(20000, 1), "fp16"), random_matrix("column", 16384, 1),
       random_matrix("row", 1, 16384), random_matrix("long_column", 16385, 1),
       random_matrix("aggregate.weight", 8, 8)}};
  model.write("in.tbm");
  EXPECT_THAT(convert("in.tbm", "out.tbm").out, HasSubstr("2 tensors quantized, 9 kept"));
  const TbmFile result = TbmFile::read("out.tbm");
  for (size_t index = 0; index < 9; ++index) {
    EXPECT_EQ(result.blobs[index].entry["dtype"], "fp32");
    EXPECT_EQ(result.blobs[index].decoded(), model.blobs[index].decoded());
  }
}

TEST_F(Convert, TheIndexKeepsItsKeysAndOrderWithinTheRuntimesLimits) {
  TbmFile model = {{random_matrix("größe \"a\"", 4, 32), random_matrix("b", 4, 32, 2)},
                   {{"config", {{"eps", 1e-5}}}, {"own", {1, nullptr}}}};
  model.blobs[0].entry["note"] = {{"by", "pruner"}};
  write_file("in.tbm", with_index(model.bytes(), [](Json& index) {
               std::swap(index["tensors"][0], index["tensors"][1]);
             }));
  ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm")));
  TbmFile result = TbmFile::read("out.tbm");
  expect_minmax(model["b"], result.blobs[0], {});
  EXPECT_EQ(result.blobs[0].entry["offset"], 0);
  EXPECT_EQ(result.blobs[1].entry["note"], model.blobs[0].entry["note"]);
  EXPECT_THAT(read_file("out.tbm"), HasSubstr("größe"));
  EXPECT_EQ(
      result.index["tb_quant"],
      Json::parse(
          R"({"version":1,"dtype":"int4","scheme":"symmetric","group_size":"128","method":"minmax","rules":[]})"));
  result.index.erase("tb_quant");
  EXPECT_EQ(result.index, model.index);
}

TEST_F(Convert, AnIndexSavedOnWindowsGivesTheSameOutput) {
  const std::string clean = small_llama().bytes();
  std::string text;
  with_index(clean, [&](Json& index) { text = index.dump(1, '\r'); });
  write_file("a.tbm", clean);
  write_file("b.tbm", with_index_text(clean, "\xEF\xBB\xBF" + text + "\r\n"));
  ASSERT_TRUE(succeeded(convert("a.tbm", "a.out")) && succeeded(convert("b.tbm", "b.out")));
  EXPECT_TRUE(read_file("a.out") == read_file("b.out"));
}

TEST_F(Convert, TheIndexKeepsEveryKindOfValue) {
  const std::string clean = small_llama().bytes();
  std::string text;
  with_index(clean, [&](Json& index) { text = index.dump(); });

  const std::string plain =
      R"("a":[1.0,1e-05,-3,18446744073709551615,true,null,{},[],"\n\"\\","NaN"],"b\t":"\u0000",)"
      R"("c":)" +
      std::string(63, '[') + std::string(63, ']') + ',';
  const std::string odd =
      R"("d":[NaN,Infinity,-Infinity,18446744073709551616,-9223372036854775809],"e":NaN,)";
  for (const std::string& members : {plain, plain + odd}) {
    write_file("in.tbm", with_index_text(clean, '{' + members + text.substr(1)));
    ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", {"--force"})));
    ASSERT_TRUE(
        succeeded(run({"dequantize", "--model", "out.tbm", "--output", "back", "--force"})));
    const std::string result = read_file("back");
    const std::string index = result.substr(result.rfind("{\"a\":"));
    const size_t cut = members.find(R"("b\t")");
    EXPECT_THAT(index, AllOf(HasSubstr(members.substr(0, cut)), HasSubstr(members.substr(cut))));
  }
}

// Neighbours share a mapped window, so their order and distance decide how they are read.
TEST_F(Convert, ManySmallTensorsInAnyOrder) {
  std::mt19937_64 random(1);
  TbmFile model;
  for (size_t index = 0; index < 300; ++index) {
    const std::string name = (index % 7 == 0 ? "norm" : "w") + std::to_string(index);
    const uint64_t rows = index % 50 == 0 ? 600 : 2 + random() % 90;
    model.blobs.push_back(index % 3 == 0 ? sparse_matrix(name, rows, 128, index)
                                         : random_matrix(name, rows, 128, index));
  }
  for (const size_t gap : {0U, 3U, 20000U}) {
    write_file("in.tbm", with_index(model.bytes(gap), [](Json& index) {
                 Json& entries = index["tensors"];
                 std::ranges::rotate(entries, entries.begin() + 120);
                 std::reverse(entries.begin() + 50, entries.begin() + 90);
               }));
    ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm")));
    for (const Blob& blob : TbmFile::read("out.tbm").blobs) {
      const Blob& source = model[blob.entry["name"]];
      if (blob.entry["dtype"] == "int4") {
        expect_minmax(source, blob, {});
      } else {
        EXPECT_TRUE(blob.payload == source.payload && blob.masks == source.masks);
      }
    }
    EXPECT_TRUE(succeeded(run({"verify", "out.tbm", "--model", "in.tbm"})));
  }
}

TEST_F(Convert, WarnsOnceOfWhatTheRuntimeCannotRead) {
  TbmFile model;
  for (int index = 0; index < 513; ++index) {
    model.blobs.push_back(random_matrix("w" + std::to_string(index), 2, 2));
  }
  model.write("in.tbm");
  const Result result = convert("in.tbm", "out.tbm", {"--scheme", "asymmetric"});
  EXPECT_TRUE(succeeded(result));
  EXPECT_EQ(occurrences(result.err, "512 tensors"), 1U);
  EXPECT_EQ(occurrences(result.err, "computes with wrong weights"), 1U);
  EXPECT_EQ(
      occurrences(convert("in.tbm", "out.tbm", {"--group-size", "0"}).err, "--group-size row"), 1U);
}

TEST_F(Convert, BytesDependOnNeitherThreadsNorMemoryNorMapping) {
  small_llama(640).write("in.tbm");
  for (const Words& recipe :
       {Words{},
        {"--method", "mse", "--group-size", "tensor"},
        {"--method", "mse", "--scheme", "asymmetric", "--group-size", "99999"}}) {
    ASSERT_TRUE(succeeded(convert("in.tbm", "first.tbm", recipe + Words{"--threads", "1"},
                                  {fault("map", 0, ENODEV)})));
    for (const Words& limits : {Words{"--threads", "3"},
                                {"--threads", "256"},
                                {"--threads", "8", "--max-memory", "16MiB"}}) {
      ASSERT_TRUE(succeeded(convert("in.tbm", "other.tbm", recipe + limits)));
      EXPECT_TRUE(read_file("first.tbm") == read_file("other.tbm"));
    }
  }
}

TEST_F(Convert, MseLowersTheErrorOfWideGroups) {
  const TbmFile model = {{dense("w", {400, 500}, pruned(noise(200000, 1, 5)))}};
  model.write("in.tbm");
  const Floats weights = model["w"].decoded();
  for (const Scheme scheme : {Scheme{4, false, 200000}, {4, true, 70001}, {8, false, 200000}}) {
    ASSERT_TRUE(
        succeeded(convert("in.tbm", "out.tbm", flags_of(scheme) + Words{"--method", "mse"})));
    EXPECT_LT(squared_error(weights, TbmFile::read("out.tbm")["w"].decoded()),
              squared_error(weights, minmax(weights, scheme).decoded(scheme.group)) *
                  (scheme.bits == 4 ? 0.5 : 1));
    EXPECT_TRUE(succeeded(run({"verify", "out.tbm", "--model", "in.tbm"})));
  }
}

TEST_F(Convert, DryRunGivesActionsAndTheExactSizeAndWritesNothing) {
  small_llama().write("in.tbm");
  const Result plan = convert("in.tbm", "out.tbm", {"--dry-run"});
  EXPECT_EQ(read_tree(".").size(), 1U);
  ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm")));
  EXPECT_THAT(plan.out, AllOf(HasSubstr("(" + std::to_string(fs::file_size("out.tbm")) + " bytes)"),
                              testing::ContainsRegex("layernorm.weight .* keep .* norm\n"),
                              testing::ContainsRegex("lm_head.weight .* quantize")));
}

// A sparse file, so that it takes little disk.
TEST_F(Convert, ATensorOfMoreThanTwoBillionWeights) {
  constexpr uint64_t kCount = (uint64_t{1} << 31) + 65536;
  const Floats last = from_bytes(to_bytes(noise(128, 1), "bf16"), "bf16");
  Blob blob = dense("huge", {kCount / 4096, 4096}, {}, "bf16");
  blob.entry.update({{"num_weights", kCount}, {"offset", 0}});
  const std::string index = Json{{"tensors", {blob.entry}}}.dump();
  (std::ofstream("in.tbm") << blob.header()).seekp(4096 + 2 * (kCount - 128))
      << to_bytes(last, "bf16") << index << bytes_of(static_cast<uint32_t>(index.size()));
  ASSERT_TRUE(succeeded(convert("in.tbm", "out.tbm", {"--no-sync", "--threads", "2"})));
  std::string codes(64, '\0');
  std::ifstream("out.tbm").seekg(4096 + kCount / 2 - 64).read(codes.data(), 64);
  EXPECT_EQ(codes, packed(minmax(last, {}).codes, 4));
  EXPECT_TRUE(succeeded(run({"verify", "out.tbm"})));
}

}  // namespace
}  // namespace test
