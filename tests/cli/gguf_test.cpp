// What a GGUF's conversion writes, and the other commands on it.
#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

class Gguf : public Sandbox {
 protected:
  static GgufFile converted(const GgufFile& source, const Words& flags) {
    source.write("in.gguf");
    EXPECT_TRUE(succeeded(run(Words{"in.gguf", "out.gguf", "--force", "--no-sync"} + flags)));
    return GgufFile::read("out.gguf");
  }

  // The digit of each layer's type for this module.
  static std::string bits_of(const GgufFile& file, const std::string& module) {
    std::string digits;
    for (const GgufTensor& tensor : file.tensors) {
      if (tensor.name.ends_with(module + ".weight")) digits += tensor.type[1];
    }
    return digits;
  }

  static double weighted_error(const Floats& weights, const Floats& decoded, const Floats& costs) {
    double sum = 0;
    const size_t per_expert = weights.size() / (costs.size() / 256);
    for (size_t at = 0; at < weights.size(); ++at) {
      sum += costs[at / per_expert * 256 + at % 256] * squared_error(weights, decoded, at, at + 1);
    }
    return sum;
  }

  // The last MLP's importance shows the residual through that MLP's norm. Returns the head's
  // errors, on the inputs that it gets through its own norm, as a share of those without
  // importance.
  static double heads_share_of_error(GgufFile source, const std::string& head) {
    Floats mlp_gains(256, 1), head_gains(256, 1), seen(256, 1), costs(256, 1);
    for (size_t column = 0; column < 256; column += 32) {
      seen[column] = costs[column] = 100;  // A large residual.
      mlp_gains[column + 1] = 30;          // Large for the MLP alone.
      seen[column + 1] = 900;
      head_gains[column + 2] = -10;  // For the head alone.
      costs[column + 2] = 100;
    }
    mlp_gains[3] = seen[3] = 0;
    const Floats weights = noise(size_t{100} * 256, 3);
    source[head] = gguf_tensor(head, {100, 256}, weights, "fp32");
    source.tensors.push_back(gguf_tensor("blk.1.ffn_up.weight", {1, 2, 256}, noise(512, 4)));
    source.tensors.push_back(gguf_tensor("blk.1.ffn_norm.weight", {256}, mlp_gains, "fp32"));
    source.tensors.push_back(gguf_tensor("output_norm.weight", {256}, head_gains, "fp32"));
    imatrix_gguf({{"blk.1.ffn_up.weight", seen}}, 256).write("im");
    const auto error = [&](const Words& flags) {
      return weighted_error(weights, converted(source, flags)[head].decoded(), costs);
    };
    return error({"q4_k", "--pure", "--imatrix", "im"}) / error({"q4_k", "--pure"});
  }
};

TEST_F(Gguf, EveryTypeDecodesVerifiesAndDequantizes) {
  GgufFile source = gguf_llama(1);
  source.tensors.push_back(
      gguf_tensor("blk.0.ffn_up_exps.weight", {3, 43, 768}, noise(99072, 1), "bf16"));
  const Floats weights = source.tensors.back().decoded();
  for (const auto& [type, layout] : gguf_types()) {
    if (type == "iq2_xs" || type == "i32" || type == "retired") continue;
    SCOPED_TRACE(type);
    GgufFile result = converted(source, {type, "--pure"});
    const GgufTensor& experts = result["blk.0.ffn_up_exps.weight"];
    EXPECT_EQ(experts.type, type);
    EXPECT_LT(squared_error(weights, experts.decoded()),
              0.1 * squared_error(weights, Floats(99072)));
    EXPECT_EQ(result["blk.0.attn_norm.weight"], source["blk.0.attn_norm.weight"]);
    EXPECT_THAT(run({"verify", "out.gguf", "--model", "in.gguf"}).out,
                HasSubstr("checksums are right"));
    if (layout.weights == 1) continue;
    ASSERT_TRUE(succeeded(run({"dequantize", "out.gguf", "back.gguf", "--force"})));
    EXPECT_TRUE(GgufFile::read("back.gguf")[experts.name].decoded() == experts.decoded());
  }
}

TEST_F(Gguf, TheOtherFloatTypeIsConvertedAndMinmaxIsTheClosedForm) {
  GgufFile source = gguf_llama(1);
  const Floats weights = source["output.weight"].decoded();
  EXPECT_TRUE(converted(source, {"BF16"})["output.weight"].data == to_bytes(weights, "bf16"));
  EXPECT_TRUE(converted(source, {"Q5_1", "--pure", "--method", "minmax"})["output.weight"].data ==
              closed_form("q5_1", weights));
}

TEST_F(Gguf, MetadataPassesThroughAndAnyAlignmentHolds) {
  GgufFile source = gguf_llama();
  source.keys["general.alignment"] = gguf_u32(256);
  source.keys["own.\xFF"] =
      bytes_of<uint32_t>(9) + bytes_of<uint32_t>(12) + bytes_of<uint64_t>(1) + "12345678";
  source.tensors.push_back({"counts", {2, 2}, "i32", std::string(16, 'i')});
  GgufFile result = converted(source, {});
  EXPECT_EQ(result["counts"], source["counts"]);
  EXPECT_EQ(result.tensors[1].name, "output.weight");
  EXPECT_EQ(std::erase_if(result.keys,
                          [](const auto& key) { return key.first.starts_with("tb_quant."); }),
            2U);
  source.keys["general.file_type"] = gguf_u32(15);
  source.keys["general.quantization_version"] = gguf_u32(2);
  EXPECT_EQ(result.keys, source.keys);
  const std::string bytes = read_file("out.gguf");
  ASSERT_TRUE(
      succeeded(run({"in.gguf", "out.gguf", "--threads", "5"}, {fault("reserve", 0, ENOSYS)})));
  EXPECT_TRUE(read_file("out.gguf") == bytes);
  EXPECT_THAT(run({"in.gguf", "new.gguf", "--dry-run"}).out,
              HasSubstr(std::to_string(bytes.size())));
}

TEST_F(Gguf, PresetsMixTypesAndRulesMoveNoOtherTensor) {
  const GgufFile source = gguf_llama(16);
  GgufFile result = converted(source, {});
  EXPECT_EQ(bits_of(result, "attn_v"), "6644644644644666");
  EXPECT_EQ(bits_of(result, "token_embd") + bits_of(result, "attn_q"), std::string(17, '4'));
  EXPECT_EQ(result["output.weight"].type, "q6_k");
  EXPECT_EQ(bits_of(converted(source, {"--rule", R"(blk\.0\.=q8_0)"}), "ffn_down"),
            "8644644644644666");
  EXPECT_EQ(bits_of(converted(source, {"q3_k"}), "attn_v"), "5544444444444444");
  EXPECT_EQ(bits_of(converted(source, {"--pure", "--rule", R"(\.3\.=Q2_K)"}), "attn_v"),
            "4442444444444444");
  EXPECT_EQ(converted(source, {"f16", "--rule", "^output=q8_0"})["output.weight"].type, "q8_0");
}

TEST_F(Gguf, RowsThatDoNotFitTakeALargerType) {
  EXPECT_EQ(converted(gguf_llama(1, 96), {"--pure"})["output.weight"].type, "q5_0");
  EXPECT_EQ(converted(gguf_llama(1, 96), {"iq4_xs"})["blk.0.attn_q.weight"].type, "iq4_nl");
  EXPECT_EQ(converted(gguf_llama(1, 40), {"q4_0"})["blk.0.attn_q.weight"].type, "fp16");
}

TEST_F(Gguf, TheHeadBorrowsTheLastLayersImportance) {
  GgufFile source = gguf_llama(2);
  EXPECT_LT(heads_share_of_error(source, "output.weight"), 0.5);
  source.tensors.pop_back();
  EXPECT_LT(heads_share_of_error(source, "token_embd.weight"), 0.5);
  source.tensors.push_back(gguf_tensor("output_norm.bias", {256}, Floats(256, 1), "fp32"));
  EXPECT_EQ(heads_share_of_error(source, "token_embd.weight"), 1);
}

TEST_F(Gguf, ImportanceServesEachExpertInEitherForm) {
  GgufFile source = gguf_llama(1);
  const std::string name = "blk.0.ffn_up_exps.weight";
  source.tensors.push_back(gguf_tensor(name, {2, 150, 256}, noise(76800, 1)));
  const Floats weights = source[name].decoded();
  Floats costs(512, 0);
  for (size_t column = 0; column < 256; column += 32) costs[column] = costs[256 + column + 9] = 4;
  imatrix_gguf({{name, costs}}, 256).write("private/imatrix.gguf");
  write_file("imatrix.dat", imatrix_dat({{name, costs}}));
  for (const char* type : {"q4_k_m", "q3_k_s", "iq4_nl", "q4_1"}) {
    const GgufTensor plain = converted(source, {type})[name];
    const GgufTensor weighted = converted(source, {type, "--imatrix", "imatrix.dat"})[name];
    EXPECT_LT(weighted_error(weights, weighted.decoded(), costs),
              0.4 * weighted_error(weights, plain.decoded(), costs))
        << type;
    EXPECT_TRUE(converted(source, {type, "--imatrix", "private/imatrix.gguf"})[name] == weighted);
    EXPECT_TRUE(succeeded(run({"verify", "out.gguf", "--model", "in.gguf"})));
  }
  EXPECT_THAT(read_file("out.gguf"), AllOf(HasSubstr("imatrix_xxh3"), Not(HasSubstr("private"))));
  EXPECT_THAT(
      run({"in.gguf", "plain.gguf", "q4_0", "--method", "minmax", "--imatrix", "imatrix.dat"}).err,
      HasSubstr("without regard to the importance"));
  EXPECT_THAT(run({"inspect", "out.gguf"}).out, HasSubstr("--imatrix imatrix.gguf"));
  EXPECT_TRUE(refused(run({"in.gguf", "out.gguf"}), {"importance", "--force"}));
  EXPECT_TRUE(
      refused(run({"in.gguf", "imatrix.dat", "--imatrix", "imatrix.dat", "--force"}), {"never"}));
}

TEST_F(Gguf, AMendedTemplateIsNoticedAndKept) {
  GgufFile result = converted(gguf_llama(), {});
  result.write("out.gguf");  // With its keys in another order.
  EXPECT_TRUE(succeeded(run({"verify", "out.gguf"})));
  result.keys["tokenizer.chat_template"] = gguf_text("mended");
  result.write("out.gguf");
  EXPECT_TRUE(refused(run({"verify", "out.gguf"}), {"metadata"}));
  EXPECT_THAT(run({"dequantize", "out.gguf", "plain.gguf"}).err, HasSubstr("has changed"));
  EXPECT_TRUE(refused(run({"in.gguf", "out.gguf"}), {"edited", "--force"}));

  result = converted(gguf_llama(), {});
  gguf_llama(2, 256, 2).write("other.gguf");
  EXPECT_TRUE(refused(run({"other.gguf", "out.gguf"}), {"weights", "--force"}));
  result["blk.1.attn_v.weight"].data[20] ^= 1;
  result.write("out.gguf");
  EXPECT_TRUE(refused(run({"verify", "out.gguf"}), {"blk.1.attn_v.weight", "checksum"}));
}

TEST_F(Gguf, ASplitModelIsOne) {
  const GgufFile source = gguf_llama();
  converted(source, {});
  source.write_split("src/big", 3);
  ASSERT_TRUE(succeeded(run({"src/big-00002-of-00003.gguf", "merged.gguf"})));
  EXPECT_TRUE(read_file("merged.gguf") == read_file("out.gguf"));
  ASSERT_TRUE(succeeded(run({"batch", "src", "all"})));
  EXPECT_TRUE(read_tree("all") ==
              (std::map<std::string, std::string>{{"big.gguf", read_file("out.gguf")}}));
  gguf_llama(2, 256, 2).write_split("other/big", 3);
  write_file("src/big-00003-of-00003.gguf", read_file("other/big-00003-of-00003.gguf"));
  EXPECT_THAT(run({"batch", "src", "all"}).out, HasSubstr("1 converted"));
  fs::remove("src/big-00001-of-00003.gguf");
  EXPECT_TRUE(refused(run({"batch", "src", "all"}), {"big-00001-of-00003.gguf", "missing"}));
}

TEST_F(Gguf, ABatchSkipsWhatIsNoModelOrNotMeant) {
  GgufFile model = gguf_llama();
  model.write("src/model.gguf");
  model.write("src/checkpoint/export.gguf");
  tiny_llama().write("src/checkpoint");
  small_llama().write("src/pruned.tbm");
  imatrix_gguf({{"output.weight", Floats(256, 1)}}, 256).write("src/imatrix.gguf");
  GgufFile{model.keys}.write("src/vocabulary.gguf");
  model.keys["general.type"] = gguf_text("adapter");
  model.write("src/lora.gguf");
  EXPECT_THAT(run({"batch", "src", "q6", "--dtype", "q6_k"}).out,
              HasSubstr("1 converted, 0 up to date, 5 skipped"));
  EXPECT_EQ(names_in("q6"), Words{"model.gguf"});
  EXPECT_THAT(run({"batch", "src", "int8", "--dtype", "int8"}).out,
              HasSubstr("2 converted, 0 up to date, 4 skipped"));
  EXPECT_TRUE(fs::exists("int8/checkpoint/model.safetensors"));

  const Words weighted = {"batch", "src", "q6", "--dtype", "q6_k", "--imatrix", "src/imatrix.gguf"};
  EXPECT_THAT(run(weighted).out, HasSubstr("1 converted"));
  EXPECT_THAT(run(weighted).out, HasSubstr("1 up to date"));
  imatrix_gguf({{"output.weight", Floats(256, 2)}}, 256).write("src/imatrix.gguf");
  EXPECT_TRUE(refused(run(weighted), {"--force"}));
}

}  // namespace
}  // namespace test
