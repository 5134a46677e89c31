// What a checkpoint's conversion writes, read by an independent decoder.
#include <span>

#include "support/sandbox.hpp"

namespace test {
namespace {

using Checkpoint = Sandbox;

constexpr const char* kQuery = "model.layers.2.self_attn.q_proj";
constexpr const char* kDown = "model.layers.10.mlp.down_proj";

std::string module_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

TEST_F(Checkpoint, EveryRecipeFollowsTheFormula) {
  size_t shards = 0;
  for (const std::string type : {"fp32", "fp16", "bf16"}) {
    // Rows that fill their words and rows that do not, in one block and in several.
    for (const auto& [hidden, inner, group] :
         {std::tuple(128U, 1088U, 32U), {21U, 35U, 7U}, {130U, 1001U, 0U}}) {
      const CheckpointFiles source = tiny_llama(type, hidden, inner);
      fs::remove_all("in");
      source.write("in", ++shards % 3 + 1);
      for (const Scheme scheme :
           {Scheme{4, false, group}, {4, true, group}, {8, false, group}, {8, true, group}}) {
        Words flags = flags_of(scheme);
        if (group == 0) flags.back() = "row";
        fs::remove_all("out");
        ASSERT_TRUE(
            succeeded(convert("in", "out", flags + Words{"--method", "minmax", "--no-sync"})));
        const CheckpointFiles result = CheckpointFiles::read("out");
        for (const auto& [name, array] : source.arrays) {
          if (name.ends_with("_proj.weight")) {
            const Scheme own = {scheme.bits, scheme.asymmetric,
                                group == 0 ? array.shape[1] : group};
            ASSERT_TRUE(result.codes_of(module_of(name)) == minmax(array.floats(), own, type))
                << type << name << testing::PrintToString(flags);
            EXPECT_EQ(result.arrays.at(name + "_scale").dtype, array.dtype);
          } else {
            EXPECT_TRUE(result.arrays.at(name) == array &&
                        result.scheme_of(module_of(name)).is_null())
                << name;
          }
        }
        EXPECT_TRUE(succeeded(run({"verify", "out", "--model", "in"})));
      }
    }
  }
}

TEST_F(Checkpoint, TheDefaultSearchesWithPositiveScales) {
  for (const std::string type : {"fp32", "fp16", "bf16"}) {
    const CheckpointFiles source = tiny_llama(type, 128, 256);
    source.write("in");
    fs::remove_all("out");
    ASSERT_TRUE(succeeded(convert("in", "out")));
    const CheckpointFiles result = CheckpointFiles::read("out");
    const Floats weights = source.arrays.at(kQuery + std::string(".weight")).floats();
    EXPECT_LT(squared_error(weights, result.decoded(kQuery)),
              0.9 * squared_error(weights, minmax(weights, {}, type).decoded(128)));
    EXPECT_THAT(result.codes_of(kQuery).scales, testing::Each(testing::Gt(0)));
    EXPECT_EQ(result.config["rms_norm_eps"], 1e-5);
  }
}

TEST_F(Checkpoint, TheSearchMakesNoGroupWorseAndMindsItsPeak) {
  CheckpointFiles source = tiny_llama();
  const Floats weights = (source.arrays[kQuery + std::string(".weight")] =
                              float_array({512, 128}, noise(65536, 1, 5), "bf16"))
                             .floats();
  source.write("in");
  for (const Scheme scheme : {Scheme{8, true}, {8, false}, {4, true}, {4, false}}) {
    ASSERT_TRUE(succeeded(convert("in", "out", flags_of(scheme) + Words{"--rule", "down=keep"})));
    const Floats searched = CheckpointFiles::read("out").decoded(kQuery);
    const Floats plain = minmax(weights, scheme, "bf16").decoded(128);
    double at_peaks = 0;
    for (size_t begin = 0; begin < weights.size(); begin += 128) {
      ASSERT_LE(squared_error(weights, searched, begin, begin + 128),
                squared_error(weights, plain, begin, begin + 128));
      const auto group = std::span(weights).subspan(begin, 128);
      const size_t peak =
          begin +
          static_cast<size_t>(
              std::ranges::max_element(group, {}, [](float weight) { return std::abs(weight); }) -
              group.begin());
      at_peaks += squared_error(weights, searched, peak, peak + 1);
    }
    EXPECT_LT(at_peaks * 128, 1.5 * squared_error(weights, searched));
  }
}

TEST_F(Checkpoint, Fp16ScalesNeitherVanishNorOverflow) {
  Floats weights;
  for (const float size : {0.0F, 6e-8F, 3e-7F, 1e-5F, 30000.0F, 65504.0F}) {
    for (int column = 0; column < 128; ++column) {
      weights.push_back(size * static_cast<float>(column % 5 - 2) / 2);
    }
    for (int column = 0; column < 128; ++column) weights.push_back(size);
  }
  CheckpointFiles source = tiny_llama("fp16");
  weights =
      (source.arrays[kQuery + std::string(".weight")] = float_array({12, 128}, weights, "fp16"))
          .floats();
  source.write("in");
  for (const Scheme scheme : {Scheme{4, false}, {4, true}, {8, false}, {8, true}}) {
    for (const char* method : {"minmax", "mse"}) {
      ASSERT_TRUE(succeeded(
          convert("in", "out",
                  flags_of({scheme.bits, scheme.asymmetric, 64}) + Words{"--method", method})));
      const CheckpointFiles result = CheckpointFiles::read("out");
      EXPECT_THAT(result.codes_of(kQuery).scales, testing::Each(testing::Gt(0)));
      const Floats loaded = from_bytes(to_bytes(result.decoded(kQuery), "fp16"), "fp16");
      for (size_t index = 0; index < weights.size(); ++index) {
        ASSERT_NEAR(loaded[index], weights[index], std::abs(weights[index]) * 0.25);
      }
      EXPECT_TRUE(succeeded(run({"verify", "out", "--model", "in"})));
    }
  }
}

TEST_F(Checkpoint, ScalesTakeTheTypeThatTheModelLoadsIn) {
  CheckpointFiles source = tiny_llama("fp32");
  source.config["dtype"] = "bfloat16";
  source.write("in");
  ASSERT_TRUE(succeeded(convert("in", "out")));
  EXPECT_EQ(CheckpointFiles::read("out").arrays.at(kQuery + std::string(".weight_scale")).dtype,
            "BF16");
}

TEST_F(Checkpoint, TheDefaultGroupShrinksToFitButATypedOneIsRefused) {
  for (const auto& [inner, words] :
       {std::pair(192U, "groups of 64"), {96U, "groups of 32"}, {100U, "one group per row"}}) {
    tiny_llama("bf16", 256, inner).write("in");
    fs::remove_all("out");
    EXPECT_TRUE(
        refused(convert("in", "out", {"--group-size", "128"}), {"does not divide", "down_proj"}));
    const Result done = convert("in", "out");
    EXPECT_EQ(occurrences(done.err, words), 1U);
    EXPECT_THAT(done.out, HasSubstr("bytes unquantized"));
    const CheckpointFiles result = CheckpointFiles::read("out");
    EXPECT_EQ(result.config["quantization_config"]["config_groups"].size(), 1U);
    EXPECT_EQ(result.scheme_of(kDown).value("group_size", 0U), inner == 100 ? 0 : inner / 3);
  }
  EXPECT_TRUE(refused(convert("in", "out", {"--group-size", "tensor"}), {"whole tensor"}));
}

TEST_F(Checkpoint, TheRecipeThatInspectPrintsMakesTheSameModel) {
  tiny_llama().write("in");
  small_llama().write("in.tbm");
  for (const std::string ending : {"", ".tbm"}) {
    ASSERT_TRUE(succeeded(convert("in" + ending, "first" + ending)));
    const std::string listing = run({"inspect", "first" + ending}).out;
    std::istringstream line(listing.substr(listing.find("--dtype")));
    const Words flags(std::istream_iterator<std::string>(line), {});
    ASSERT_TRUE(succeeded(convert("in" + ending, "second" + ending, flags)));
  }
  EXPECT_TRUE(read_tree("first") == read_tree("second"));
  ASSERT_TRUE(succeeded(convert("in.tbm", "auto.tbm", {"--group-size", "auto"})));
  EXPECT_TRUE(read_file("first.tbm") == read_file("second.tbm"));
  EXPECT_TRUE(read_file("first.tbm") == read_file("auto.tbm"));
}

TEST_F(Checkpoint, RulesReachOnlyLinearLayers) {
  tiny_llama().write("in");
  const Result done =
      convert("in", "out",
              {"--rule", R"(\.2\.self_attn\.q=keep)", "--rule", R"(\.10\.|embed=int8,group=row)"});
  EXPECT_THAT(done.err, HasSubstr("SGLang fuse"));
  const CheckpointFiles result = CheckpointFiles::read("out");
  EXPECT_TRUE(result.scheme_of(kQuery).is_null() &&
              result.scheme_of("model.embed_tokens").is_null());
  EXPECT_EQ(result.scheme_of(kDown),
            (Json{{"num_bits", 8}, {"type", "int"}, {"symmetric", true}, {"strategy", "channel"}}));
  EXPECT_EQ(result.scheme_of("layers.2.mlp.down_proj")["num_bits"], 4);
  ASSERT_TRUE(succeeded(convert("in", "out", {"--rule", "lm_head=int8"})));
  EXPECT_EQ(CheckpointFiles::read("out").scheme_of("lm_head")["num_bits"], 8);
  EXPECT_TRUE(
      refused(convert("in", "out", {"--rule", "embed=int8"}), {"no tensor that can be quantized"}));
  EXPECT_TRUE(refused(convert("in", "out", {"--rule", ".=keep"}), {"no linear layer"}));
}

TEST_F(Checkpoint, AnyShardNamesItAndItsOutputMayLieInsideIt) {
  tiny_llama().write("in", 2);
  write_file("in/consolidated.safetensors", "other weights");
  write_file("in/LICENSE", "");
  write_file("in/merges.txt", std::string(700000, 'm'));

  tiny_llama().write("in/checkpoint-500");
  EXPECT_THAT(convert("in", "in/int4").err,
              HasSubstr("checkpoint-500/, consolidated.safetensors;"));
  ASSERT_TRUE(succeeded(convert("in/model-00002-of-00002.safetensors", "out/")));
  EXPECT_EQ(names_in("out"),
            (Words{"LICENSE", "config.json", "merges.txt", "model-00001-of-00002.safetensors",
                   "model-00002-of-00002.safetensors", "model.safetensors.index.json",
                   "tokenizer.json"}));
  EXPECT_TRUE(read_file("out/merges.txt") == read_file("in/merges.txt"));
  EXPECT_TRUE(read_tree("out") == read_tree("in/int4"));
}

TEST_F(Checkpoint, TheConfigKeepsNumbersThatOnlyPythonWrites) {
  tiny_llama().write("in");
  const std::string members =
      R"("limit": Infinity, "longest": 1000000000000000019884624838656, "unset": NaN,)";
  write_file("in/config.json", '{' + members + read_file("in/config.json").substr(1));
  ASSERT_TRUE(succeeded(convert("in", "out")));
  EXPECT_THAT(read_file("out/config.json"),
              AllOf(HasSubstr(": Infinity"), HasSubstr(": 1000000000000000019884624838656"),
                    HasSubstr(": NaN")));
  EXPECT_TRUE(succeeded(run({"verify", "out", "--model", "in"})));
}

TEST_F(Checkpoint, AHubSnapshotOfLinksGivesRealFiles) {
  tiny_llama().write("plain");
  fs::create_directories("snapshots/abc");
  for (const auto& [name, content] : read_tree("plain")) {
    const std::string blob = "blobs/" + std::to_string(content.size());
    write_file(blob, content);
    fs::create_symlink("../../" + blob, "snapshots/abc/" + name);
  }
  ASSERT_TRUE(succeeded(convert("plain", "a")) &&
              succeeded(convert("snapshots/abc/model.safetensors", "b")));
  EXPECT_TRUE(read_tree("a") == read_tree("b"));
  EXPECT_FALSE(fs::is_symlink("b/tokenizer.json"));
}

TEST_F(Checkpoint, AFolderIsReplacedOnlyIfNothingElseIsInIt) {
  tiny_llama().write("in");
  tiny_llama("bf16", 64).write("other");
  fs::create_directory("out");
  EXPECT_THAT(convert("in", "out").err, HasSubstr("replacing an empty folder"));
  EXPECT_THAT(convert("in", "out", {"--dtype", "int8"}, {fault("exchange", 0, EINVAL)}).err,
              HasSubstr("replacing an earlier conversion"));
  EXPECT_EQ(CheckpointFiles::read("out").scheme_of(kQuery)["num_bits"], 8);
  EXPECT_TRUE(refused(convert("other", "out"), {"--force"}));
  EXPECT_TRUE(succeeded(convert("other", "out", {"--force"})));
  write_file("out/results/eval.txt", "a week of work");
  const auto before = read_tree(".");
  EXPECT_TRUE(refused(convert("other", "out", {"--force"}), {"results/eval.txt"}));
  EXPECT_TRUE(refused(convert("in", "other"), {"--force"}));
  for (const char* name : {"in", ".", "in/config.json"}) {
    EXPECT_TRUE(refused(convert("in", name, {"--force"}), {"input itself"}));
  }
  EXPECT_TRUE(read_tree(".") == before);
  EXPECT_EQ(count_temporaries("."), 0U);
}

TEST_F(Checkpoint, AnEditedFileNeedsForceButAMissingOneDoesNot) {
  tiny_llama().write("in");
  fs::create_directory("out");
  fs::permissions("out", fs::perms::owner_all);
  ASSERT_TRUE(succeeded(convert("in", "out")));
  fs::remove("out/tokenizer.json");
  write_file("in/README.md", "new");
  ASSERT_TRUE(succeeded(convert("in", "out")));
  write_file("out/tokenizer.json", "mended by hand");
  EXPECT_TRUE(refused(convert("in", "out"), {"'tokenizer.json' in it has been edited", "--force"}));
  EXPECT_THAT(run({"verify", "out"}).err,
              HasSubstr("'tokenizer.json' is missing or has been edited"));
  EXPECT_EQ(Json::parse(run({"verify", "out", "--json"}).out)["warnings"],
            Json({"'tokenizer.json' is missing or has been edited"}));
  EXPECT_TRUE(succeeded(convert("in", "out", {"--force"})));
  EXPECT_EQ(fs::status("out").permissions(), fs::perms::owner_all);
  EXPECT_TRUE(
      refused(convert("in", "out", {"--report", "in/tokenizer.json"}), {"overwrite a model"}));
}

TEST_F(Checkpoint, TheOtherCommandsWorkOnIt) {
  const CheckpointFiles source = tiny_llama("bf16", 130, 1001);
  source.write("in", 2);
  const Result plan = convert("in", "out", {"--dry-run", "--scheme", "asymmetric"});
  ASSERT_TRUE(succeeded(convert("in", "out", {"--scheme", "asymmetric"})));
  size_t size = 0;
  for (const auto& [name, content] : read_tree("out")) size += content.size();
  EXPECT_THAT(plan.out, HasSubstr("(" + std::to_string(size) + " bytes)"));
  const std::string listing = run({"inspect", "out"}).out;
  EXPECT_LT(listing.find(kQuery), listing.find(kDown));

  ASSERT_TRUE(succeeded(run({"dequantize", "--model", "out", "--output", "decoded"})));
  const CheckpointFiles decoded = CheckpointFiles::read("decoded");
  EXPECT_EQ(decoded.config, source.config);
  EXPECT_EQ(decoded.arrays.size(), source.arrays.size());
  EXPECT_TRUE(decoded.arrays.at(kDown + std::string(".weight")).floats() ==
              CheckpointFiles::read("out").decoded(kDown));

  std::string config = read_file("out/config.json");
  write_file("out/config.json", config.replace(config.find("\"num_bits\": 4") + 12, 1, "8"));
  std::string shard = read_file("out/model-00001-of-00002.safetensors");
  shard[shard.size() / 2] ^= 1;
  write_file("out/model-00001-of-00002.safetensors", shard);
  EXPECT_TRUE(refused(run({"verify", "out"}), {"config.json has changed", "checksum"}));
}

}  // namespace
}  // namespace test
