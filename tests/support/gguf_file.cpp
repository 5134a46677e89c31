#include "support/gguf_file.hpp"

#include <algorithm>
#include <array>

namespace test {
namespace {

std::string with_length(const std::string& text) { return bytes_of<uint64_t>(text.size()) + text; }

size_t alignment_in(const GgufFile& file) {
  const auto found = file.keys.find("general.alignment");
  return found == file.keys.end() ? 32 : number_at<uint32_t>(found->second, 4);
}

size_t padded(size_t size, size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

struct Parser {
  std::string bytes;
  size_t at = 8;

  template <class T>
  T number() {
    return number_at<T>(bytes, (at += sizeof(T)) - sizeof(T));
  }
  std::string text() {
    const auto size = number<uint64_t>();
    return bytes.substr((at += size) - size, size);
  }
  std::string value() {
    constexpr std::array<size_t, 13> kSizes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    const size_t start = at;
    auto type = number<uint32_t>();
    uint64_t count = 1;
    if (type == 9) {
      type = number<uint32_t>();
      count = number<uint64_t>();
    }
    at += count * kSizes.at(type);
    for (; type == 8 && count > 0; --count) text();
    return bytes.substr(start, at - start);
  }
};

}  // namespace

std::string gguf_text(const std::string& text) { return bytes_of<uint32_t>(8) + with_length(text); }
std::string gguf_u32(uint32_t value) { return bytes_of<uint32_t>(4) + bytes_of(value); }

GgufTensor gguf_tensor(const std::string& name, const std::vector<uint64_t>& shape,
                       const Floats& weights, const std::string& type) {
  return {name, shape, type, to_bytes(weights, type)};
}

GgufFile GgufFile::read(const fs::path& path) {
  Parser in = {read_file(path)};
  if (!in.bytes.starts_with("GGUF" + bytes_of<uint32_t>(3))) throw std::runtime_error("no GGUF");
  GgufFile file;
  file.tensors.resize(in.number<uint64_t>());
  for (auto left = in.number<uint64_t>(); left > 0; --left) {
    const std::string name = in.text();
    if (!file.keys.emplace(name, in.value()).second) throw std::runtime_error("repeated " + name);
  }
  size_t end = 0;
  for (GgufTensor& tensor : file.tensors) {
    tensor.name = in.text();
    size_t count = 1;
    for (auto rank = in.number<uint32_t>(); rank > 0; --rank) {
      count *= *tensor.shape.insert(tensor.shape.begin(), in.number<uint64_t>());
    }
    const auto& [name, type] = *std::ranges::find(
        gguf_types(), in.number<uint32_t>(), [](const auto& entry) { return entry.second.id; });
    tensor.type = name;
    tensor.data.resize(count / type.weights * type.bytes);
    if (in.number<uint64_t>() != end) throw std::runtime_error("misplaced " + tensor.name);
    end = padded(end + tensor.data.size(), alignment_in(file));
  }
  for (GgufTensor& tensor : file.tensors) {
    in.at = padded(in.at, alignment_in(file)) + tensor.data.size();
    tensor.data = in.bytes.substr(in.at - tensor.data.size(), tensor.data.size());
  }
  if (padded(in.at, alignment_in(file)) != in.bytes.size()) throw std::runtime_error("wrong size");
  return file;
}

std::string GgufFile::bytes() const {
  std::string header = "GGUF" + bytes_of<uint32_t>(3) + bytes_of<uint64_t>(tensors.size()) +
                       bytes_of<uint64_t>(keys.size());
  for (const auto& [name, value] : keys) header += with_length(name) + value;
  std::string data;
  for (const GgufTensor& tensor : tensors) {
    header += with_length(tensor.name) + bytes_of(static_cast<uint32_t>(tensor.shape.size()));
    for (size_t inner = tensor.shape.size(); inner-- > 0;) header += bytes_of(tensor.shape[inner]);
    header += bytes_of(gguf_types().at(tensor.type).id) + bytes_of<uint64_t>(data.size());
    data += tensor.data;
    data.resize(padded(data.size(), alignment_in(*this)));
  }
  header.resize(padded(header.size(), alignment_in(*this)));
  return header + data;
}

void GgufFile::write_split(const std::string& stem, uint16_t parts) const {
  for (uint16_t number = 0; number < parts; ++number) {
    GgufFile part;
    if (number == 0) part.keys = keys;
    part.keys["split.no"] = bytes_of<uint32_t>(2) + bytes_of(number);
    part.keys["split.count"] = bytes_of<uint32_t>(2) + bytes_of(parts);
    part.keys["split.tensors.count"] =
        bytes_of<uint32_t>(5) + bytes_of(static_cast<int32_t>(tensors.size()));
    for (size_t index = 0; index < tensors.size(); ++index) {
      if (index * parts / tensors.size() == number) part.tensors.push_back(tensors[index]);
    }
    part.write(stem + "-0000" + std::to_string(number + 1) + "-of-0000" + std::to_string(parts) +
               ".gguf");
  }
}

GgufTensor& GgufFile::operator[](const std::string& name) {
  return tensors.at(
      static_cast<size_t>(std::ranges::find(tensors, name, &GgufTensor::name) - tensors.begin()));
}

GgufFile gguf_llama(uint32_t layers, uint64_t width, uint64_t seed) {
  GgufFile file = {{{"general.architecture", gguf_text("llama")},
                    {"general.file_type", gguf_u32(1)},
                    {"llama.block_count", gguf_u32(layers)},
                    {"llama.attention.head_count", gguf_u32(4)},
                    {"tokenizer.chat_template", gguf_text("{{ messages }}")}}};
  const auto add = [&](const std::string& name, uint64_t rows) {
    const Floats weights = noise(rows * width, 100 * seed + file.tensors.size(), 5);
    file.tensors.push_back(rows == 1 ? gguf_tensor(name + ".weight", {width}, weights, "fp32")
                                     : gguf_tensor(name + ".weight", {rows, width}, weights));
  };
  add("token_embd", 9);
  for (uint32_t layer = 0; layer < layers; ++layer) {
    const std::string prefix = "blk." + std::to_string(layer) + '.';
    add(prefix + "attn_norm", 1);
    for (const char* name : {"attn_q", "attn_v", "attn_output", "ffn_down"}) add(prefix + name, 3);
  }
  add("output", 9);
  return file;
}

GgufFile imatrix_gguf(const ImportanceEntries& entries, size_t columns) {
  GgufFile file = {{{"general.type", gguf_text("imatrix")}}};
  for (const auto& [name, sums] : entries) {
    const size_t experts = sums.size() / columns;
    file.tensors.push_back(gguf_tensor(name + ".in_sum2", {experts, columns}, sums, "fp32"));
    file.tensors.push_back(gguf_tensor(name + ".counts", {experts, 1}, Floats(experts, 8), "fp32"));
  }
  return file;
}

std::string imatrix_dat(const ImportanceEntries& entries) {
  const auto count = [](size_t value) { return bytes_of(static_cast<int32_t>(value)); };
  std::string bytes = count(entries.size());
  for (const auto& [name, sums] : entries) {
    bytes += count(name.size()) + name + count(8) + count(sums.size()) + to_bytes(sums, "fp32");
  }
  return bytes + count(1) + count(17) + "/private/text.txt";
}

}  // namespace test
