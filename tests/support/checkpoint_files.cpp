#include "support/checkpoint_files.hpp"

#include <re2/re2.h>

#include <set>

namespace test {
namespace {

constexpr const char* kIndexName = "model.safetensors.index.json";

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("not a valid checkpoint: " + what);
}

Arrays parse_safetensors(const std::string& bytes) {
  const auto length = number_at<uint64_t>(bytes, 0);
  Json header = Json::parse(bytes.substr(8, length));
  require(length % 8 == 0 && header["__metadata__"]["format"] == "pt", "header");
  header.erase("__metadata__");
  Arrays arrays;
  std::multiset<std::pair<size_t, size_t>> ranges;
  for (const auto& [name, entry] : header.items()) {
    const std::pair<size_t, size_t> range = entry["data_offsets"];
    const Array& array =
        arrays[name] = {entry["dtype"], entry["shape"],
                        bytes.substr(8 + length + range.first, range.second - range.first)};
    size_t size = std::stoul(array.dtype.substr(array.dtype.find_first_of("12368"))) / 8;
    require(range.first % size == 0, "alignment of " + name);
    for (const uint64_t dimension : array.shape) size *= dimension;
    require(size == array.data.size(), "size of " + name);
    ranges.insert(range);
  }
  size_t end = 0;
  for (const auto& [from, to] : ranges) require(std::exchange(end, to) == from, "tiling");
  require(8 + length + end == bytes.size(), "trailing bytes");
  return arrays;
}

bool names(const Json& targets, const std::string& module) {
  return std::ranges::any_of(targets, [&](const std::string& target) {
    return target.starts_with("re:") ? RE2::PartialMatch(module, "^" + target.substr(3))
                                     : target == module;
  });
}

int field(const Array& words, size_t word, size_t place, size_t bits) {
  return static_cast<int>(number_at<uint32_t>(words.data, 4 * word) >> bits * place &
                          ((1U << bits) - 1));
}

void add_random(Arrays& arrays, const std::string& name, const std::vector<uint64_t>& shape) {
  const uint64_t count = shape[0] * (shape.size() > 1 ? shape[1] : 1);
  arrays[name] = float_array(shape, noise(count, arrays.size()), "bf16");
}

}  // namespace

Floats Array::floats() const {
  const std::map<std::string, std::string> types = {
      {"F32", "fp32"}, {"F16", "fp16"}, {"BF16", "bf16"}};
  return from_bytes(data, types.at(dtype));
}

Array float_array(const std::vector<uint64_t>& shape, const Floats& values,
                  const std::string& type) {
  return {type == "bf16" ? "BF16" : "F" + type.substr(2), shape, to_bytes(values, type)};
}

std::string safetensors_bytes(const Arrays& arrays,
                              const std::function<void(Json&)>& change_header) {
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  std::string data;
  for (const auto& [name, array] : arrays) {
    header[name] = {{"dtype", array.dtype},
                    {"shape", array.shape},
                    {"data_offsets", {data.size(), data.size() + array.data.size()}}};
    data += array.data;
  }
  if (change_header) change_header(header);
  return bytes_of<uint64_t>(header.dump().size()) + header.dump() + data;
}

CheckpointFiles CheckpointFiles::read(const fs::path& folder) {
  CheckpointFiles files = {Json::parse(read_file(folder / "config.json")), {}};
  Json weight_map;
  size_t total = 0;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != ".safetensors") continue;
    for (const auto& [name, array] : parse_safetensors(read_file(entry))) {
      require(files.arrays.emplace(name, array).second, "repeated " + name);
      weight_map[name] = entry.path().filename();
      total += array.data.size();
    }
  }
  if (!fs::exists(folder / "model.safetensors")) {
    const Json index = Json::parse(read_file(folder / kIndexName));
    require(index["weight_map"] == weight_map && index["metadata"]["total_size"] == total,
            "shard index");
  }
  return files;
}

void CheckpointFiles::write(const fs::path& folder, size_t shards) const {
  write_file(folder / "config.json", config.dump());
  write_file(folder / "tokenizer.json", R"({"version": "1.0"})");
  if (shards == 1) return write_file(folder / "model.safetensors", safetensors_bytes(arrays));
  std::map<std::string, Arrays> files;
  Json index;
  size_t turn = 0;
  for (const auto& [name, array] : arrays) {
    const std::string file = "model-0000" + std::to_string(turn++ % shards + 1) + "-of-0000" +
                             std::to_string(shards) + ".safetensors";
    files[file][name] = array;
    index["weight_map"][name] = file;
  }
  for (const auto& [file, content] : files) write_file(folder / file, safetensors_bytes(content));
  write_file(folder / kIndexName, index.dump());
}

Json CheckpointFiles::scheme_of(const std::string& module) const {
  const Json& quantization = config.at("quantization_config");
  Json scheme;
  for (const Json& group : quantization.at("config_groups")) {
    if (names(quantization.at("ignore"), module) || !names(group.at("targets"), module)) continue;
    require(scheme.is_null(), module + " is in two groups");
    scheme = group.at("weights");
  }
  return scheme;
}

Codes CheckpointFiles::codes_of(const std::string& module) const {
  const Json scheme = scheme_of(module);
  const size_t bits = scheme.at("num_bits");
  const size_t per_word = 32 / bits;
  const auto rows = number_at<uint64_t>(arrays.at(module + ".weight_shape").data, 0);
  const auto columns = number_at<uint64_t>(arrays.at(module + ".weight_shape").data, 8);
  const size_t groups =
      scheme.at("strategy") == "channel" ? 1 : columns / scheme.at("group_size").get<size_t>();
  const size_t words = (columns + per_word - 1) / per_word;
  const bool symmetric = scheme.at("symmetric");
  const Array& packed = arrays.at(module + ".weight_packed");
  const Array& scales = arrays.at(module + ".weight_scale");
  require(packed.dtype == "I32" && packed.shape == std::vector{rows, words}, "codes of " + module);
  require(scales.shape == std::vector{rows, groups}, "scales of " + module);
  require(arrays.contains(module + ".weight_zero_point") != symmetric &&
              !arrays.contains(module + ".weight"),
          module);

  Codes result = {{}, scales.floats(), {}};
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < words * per_word; ++column) {
      const int code = field(packed, row * words + column / per_word, column % per_word, bits);
      if (column < columns) result.codes.push_back(code - (symmetric ? 1 << (bits - 1) : 0));
      if (column >= columns && code != 0) require(false, "padding of " + module);
    }
    for (size_t group = 0; group < groups; ++group) {
      result.zeros.push_back(symmetric
                                 ? 0
                                 : field(arrays.at(module + ".weight_zero_point"),
                                         row / per_word * groups + group, row % per_word, bits));
    }
  }
  return result;
}

Floats CheckpointFiles::decoded(const std::string& module) const {
  const Codes codes = codes_of(module);
  return codes.decoded(codes.codes.size() / codes.scales.size());
}

CheckpointFiles whole_llama(uint64_t hidden, uint64_t inner) {
  CheckpointFiles files = {{{"model_type", "llama"},
                            {"architectures", {"LlamaForCausalLM"}},
                            {"num_hidden_layers", 2},
                            {"hidden_size", hidden},
                            {"intermediate_size", inner},
                            {"num_attention_heads", 4},
                            {"num_key_value_heads", 2},
                            {"vocab_size", 40}}};
  add_random(files.arrays, "model.embed_tokens.weight", {40, hidden});
  add_random(files.arrays, "model.norm.weight", {hidden});
  add_random(files.arrays, "lm_head.weight", {40, hidden});
  for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
    for (const auto& [module, shape] :
         std::map<std::string, std::vector<uint64_t>>{{"self_attn.q_proj", {hidden, hidden}},
                                                      {"self_attn.k_proj", {hidden / 2, hidden}},
                                                      {"self_attn.v_proj", {hidden / 2, hidden}},
                                                      {"self_attn.o_proj", {hidden, hidden}},
                                                      {"mlp.gate_proj", {inner, hidden}},
                                                      {"mlp.up_proj", {inner, hidden}},
                                                      {"mlp.down_proj", {hidden, inner}},
                                                      {"input_layernorm", {hidden}},
                                                      {"post_attention_layernorm", {hidden}}}) {
      add_random(files.arrays, layer + module + ".weight", shape);
    }
  }
  return files;
}

Json tiny_tokenizer() {
  return Json::parse(R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
      "added_tokens": [{"id": 3, "content": "<s>", "special": true}],
      "post_processor": {"type": "TemplateProcessing",
          "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]},
      "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}})");
}

CheckpointFiles whole_bert() {
  CheckpointFiles files = {{{"model_type", "bert"}, {"num_hidden_layers", 2}}};
  const auto add = [&](const std::string& module) {
    add_random(
        files.arrays, module + ".weight",
        module.ends_with("Norm") ? std::vector<uint64_t>{64} : std::vector<uint64_t>{64, 64});
    if (!module.ends_with("embeddings")) add_random(files.arrays, module + ".bias", {64});
  };
  for (const char* module :
       {"word_embeddings", "position_embeddings", "token_type_embeddings", "LayerNorm"}) {
    add(std::string("embeddings.") + module);
  }
  for (const std::string layer : {"encoder.layer.0.", "encoder.layer.1."}) {
    for (const char* module : {"attention.self.query", "attention.self.key", "attention.self.value",
                               "attention.output.dense", "attention.output.LayerNorm",
                               "intermediate.dense", "output.dense", "output.LayerNorm"}) {
      add(layer + module);
    }
  }
  return files;
}

CheckpointFiles tiny_llama(const std::string& type, uint64_t hidden, uint64_t inner,
                           uint64_t seed) {
  const std::map<std::string, std::string> torch_types = {
      {"fp32", "float32"}, {"fp16", "float16"}, {"bf16", "bfloat16"}};
  CheckpointFiles files = {
      {{"model_type", "llama"}, {"torch_dtype", torch_types.at(type)}, {"rms_norm_eps", 1e-5}}, {}};
  const auto add = [&](const std::string& module, uint64_t rows, uint64_t columns) {
    const uint64_t own_seed = seed * 100 + files.arrays.size();
    files.arrays[module + ".weight"] =
        float_array({rows, columns}, noise(rows * columns, own_seed), type);
  };
  add("model.embed_tokens", 33, hidden);
  add("lm_head", 33, hidden);
  for (const std::string layer : {"model.layers.2.", "model.layers.10."}) {
    add(layer + "self_attn.q_proj", hidden, hidden);
    add(layer + "self_attn.k_proj", 13, hidden);
    add(layer + "mlp.down_proj", hidden, inner);
    files.arrays[layer + "input_layernorm.weight"] =
        float_array({hidden}, noise(hidden, seed), type);
  }
  files.arrays["model.steps"] = {"I64", {}, bytes_of<int64_t>(7)};
  files.arrays["model.flags"] = {"U8", {3}, "abc"};
  files.arrays["model.nothing"] = float_array({0, 4}, {}, type);
  return files;
}

}  // namespace test
