#include "support/tbm_file.hpp"

namespace test {
namespace {

size_t index_start(const std::string& file) {
  return file.size() - 4 - number_at<uint32_t>(file, file.size() - 4);
}

Json index_of(const std::string& file) {
  return Json::parse(file.substr(index_start(file), file.size() - 4 - index_start(file)));
}

std::string followed_by_length(const std::string& index) {
  return index + bytes_of(static_cast<uint32_t>(index.size()));
}

}  // namespace

Codes Blob::codes() const {
  const size_t count = entry["num_weights"];
  const size_t groups = entry["scale_count"];
  const int bits = entry["dtype"] == "int4" ? 4 : 8;
  const size_t code_bytes = bits == 4 ? (count + 1) / 2 : count;
  const bool asymmetric = entry.contains("zp_count");
  Codes result = {
      {}, from_bytes(payload.substr(code_bytes, 4 * groups), "fp32"), std::vector<int>(groups)};
  for (size_t index = 0; index < count; ++index) {
    int code = static_cast<uint8_t>(payload.at(bits == 4 ? index / 2 : index));
    if (bits == 4) code = index % 2 == 0 ? code % 16 : code / 16;
    result.codes.push_back(!asymmetric && code >= 1 << (bits - 1) ? code - (1 << bits) : code);
  }
  for (size_t group = 0; asymmetric && group < groups; ++group) {
    result.zeros[group] = static_cast<uint8_t>(payload.at(code_bytes + 4 * groups + group));
  }
  return result;
}

Floats Blob::decoded() const {
  if (!entry.contains("scale_count")) return from_bytes(payload, entry["dtype"]);
  return codes().decoded(entry["group_size"] == 0 ? entry["num_weights"] : entry["group_size"]);
}

std::string Blob::header() const {
  const std::map<std::string, char> precisions = {{"fp32", 0}, {"fp16", 1}, {"bf16", 2},
                                                  {"fp64", 3}, {"int8", 7}, {"int4", 8}};
  std::string bytes = "TB01" + bytes_of<uint32_t>(1) + bytes_of<uint32_t>(entry["nm_n"]) +
                      bytes_of<uint32_t>(entry["nm_m"]) + bytes_of<uint64_t>(entry["num_weights"]) +
                      bytes_of<uint64_t>(masks.size()) + bytes_of<uint64_t>(4096) +
                      bytes_of<uint64_t>(4096 + payload.size()) + precisions.at(entry["dtype"]);
  bytes.resize(4096);
  return bytes;
}

Blob dense(const std::string& name, const std::vector<uint64_t>& shape, const Floats& weights,
           const std::string& type) {
  return {{{"name", name},
           {"shape", shape},
           {"nm_n", 0},
           {"nm_m", 0},
           {"dtype", type},
           {"num_weights", weights.size()},
           {"num_mask_bytes", 0}},
          to_bytes(weights, type),
          ""};
}

Blob random_matrix(const std::string& name, uint64_t rows, uint64_t columns, uint64_t seed,
                   const std::string& type) {
  return dense(name, {rows, columns}, noise(rows * columns, seed), type);
}

Blob sparse_matrix(const std::string& name, uint64_t rows, uint64_t columns, uint64_t seed) {
  const Floats weights = pruned(noise(rows * columns, seed));
  Blob blob = dense(name, {rows, columns}, weights);
  blob.masks.resize((weights.size() + 3) / 4);
  for (size_t index = 0; index < weights.size(); ++index) {
    if (weights[index] != 0) {
      blob.masks[index / 4] = static_cast<char>(blob.masks[index / 4] | 1 << index % 4);
    }
  }
  blob.entry.update({{"nm_n", 2}, {"nm_m", 4}, {"num_mask_bytes", blob.masks.size()}});
  return blob;
}

TbmFile TbmFile::parse(const std::string& bytes) {
  TbmFile file = {{}, index_of(bytes)};
  for (const Json& entry : file.index["tensors"]) {
    const size_t start = entry["offset"];
    const auto masks_at = number_at<uint64_t>(bytes, start + 40);
    const Blob blob = {entry, bytes.substr(start + 4096, masks_at - 4096),
                       bytes.substr(start + masks_at, entry["num_mask_bytes"])};
    if (blob.header() != bytes.substr(start, 4096)) {
      throw std::runtime_error("wrong header for " + entry.dump());
    }
    file.blobs.push_back(blob);
  }
  file.index.erase("tensors");
  return file;
}

std::string TbmFile::bytes(size_t gap) const {
  std::string content;
  Json whole = index;
  whole["tensors"] = Json::array();
  for (const Blob& blob : blobs) {
    content.append(gap, '\0');
    whole["tensors"].emplace_back(blob.entry)["offset"] = content.size();
    content += blob.header() + blob.payload + blob.masks;
  }
  return content + followed_by_length(whole.dump());
}

const Blob& TbmFile::operator[](const std::string& name) const {
  for (const Blob& blob : blobs) {
    if (blob.entry["name"] == name) return blob;
  }
  throw std::out_of_range(name);
}

std::string with_index_text(const std::string& file, const std::string& text) {
  return file.substr(0, index_start(file)) + followed_by_length(text);
}

std::string with_index(const std::string& file, const std::function<void(Json&)>& change) {
  Json index = index_of(file);
  change(index);
  return with_index_text(file, index.dump());
}

TbmFile small_llama(uint64_t width, uint64_t seed) {
  return {
      {random_matrix("model.embed_tokens.weight", 2 * width, width, seed),
       random_matrix("model.layers.0.input_layernorm.weight", width, 1, seed + 100),
       sparse_matrix("model.layers.0.self_attn.q_proj.weight", width, width, seed + 200),
       sparse_matrix("model.layers.0.mlp.up_proj.weight", 3 * width, width, seed + 300),
       random_matrix("model.layers.0.mlp.down_proj.weight", width, 3 * width, seed + 400, "bf16"),
       random_matrix("lm_head.weight", 2 * width, width, seed + 500)}};
}

}  // namespace test
