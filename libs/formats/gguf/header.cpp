#include "formats/gguf/header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "formats/cursor.hpp"
#include "formats/gguf/types.hpp"

namespace tbq::gguf {
namespace {

constexpr uint32_t kMostDimensions = 4;
// With an empty name, and a value of one byte or no dimensions.
constexpr uint64_t kSmallestKey = 13;
constexpr uint64_t kSmallestEntry = 24;

class HeaderReader {
 public:
  explicit HeaderReader(const InputFile& file) : file_(file), cursor_(file, kLargestHeader) {}

  Metadata read(uint32_t file_index, std::vector<Tensor>& tensors) {
    require_known_version();
    const uint64_t tensor_count = count("tensors", kSmallestEntry);
    Metadata metadata;
    std::set<std::string> names;
    for (uint64_t left = count("keys", kSmallestKey); left > 0; --left) {
      const Key& key = metadata.keys.emplace_back(read_key());
      if (key.name.empty() || !names.insert(key.name).second) {
        fail_damaged(file_.path(),
                     "its header has an empty or repeated key, " + in_quotes(key.name));
      }
    }
    const Key* given = metadata.find("general.alignment");
    const uint64_t alignment = alignment_of(metadata);
    if (given != nullptr && (given->type != ValueType::U32 || !std::has_single_bit(alignment))) {
      fail_damaged(file_.path(), "its \"general.alignment\" is not a power of two in 32 bits");
    }
    const size_t before = tensors.size();
    for (uint64_t left = tensor_count; left > 0; --left) tensors.push_back(read_entry());
    place(std::span(tensors).subspan(before), file_index, alignment);
    return metadata;
  }

 private:
  void require_known_version() {
    if (cursor_.take(kMagic.size()) != kMagic) fail_damaged(file_.path(), "not a GGUF file");
    const auto version = cursor_.number<uint32_t>();
    if (version != 0 && (version & 0xFFFF) == 0) {
      fail(file_.path(), "it is a big-endian GGUF, with the other byte order",
           "convert it with gguf-convert-endian from the gguf Python package");
    }
    if (version != 2 && version != kVersion) {
      fail(file_.path(), fmt::format("it has GGUF version {}, not 2 or 3", version),
           version > kVersion ? "use a newer tb-quant" : "convert the model again");
    }
  }

  uint64_t count(std::string_view of_what, uint64_t least_bytes_each) {
    const auto claimed = cursor_.number<uint64_t>();
    if (multiply_sizes(claimed, least_bytes_each) <= cursor_.left()) return claimed;
    fail_damaged(file_.path(),
                 fmt::format("truncated or damaged: its header claims {} {}, past the file's size",
                             claimed, of_what));
  }

  std::string_view string() { return cursor_.take(count("bytes of text", 1)); }

  Key read_key() {
    Key key = {std::string(string()), cursor_.number<ValueType>()};
    ValueType type = key.type;
    uint64_t values = 1;
    if (type == ValueType::Array) {
      append_number(key.value, type = cursor_.number<ValueType>());
      append_number(key.value, values = count("values", std::max<size_t>(size_of(type), 1)));
    }
    if (type == ValueType::String) {
      for (; values > 0; --values) append_string(key.value, string());
    } else if (size_of(type) > 0) {
      key.value += cursor_.take(values * size_of(type));
    } else {
      fail_damaged(file_.path(),
                   "its key " + in_quotes(key.name) + " has a nested array or an unknown type");
    }
    return key;
  }

  Tensor read_entry() {
    Tensor tensor = {std::string(string())};
    const auto reject = [&](const std::string& problem) {
      fail_tensor(file_.path(), tensor.name, problem);
    };
    if (tensor.name.size() > kLongestTensorName) reject("its name is longer than 63 bytes");
    const auto rank = cursor_.number<uint32_t>();
    if (rank > kMostDimensions) reject(fmt::format("it has {} dimensions, not 4 or fewer", rank));
    tensor.shape.resize(rank);
    for (size_t inner = rank; inner-- > 0;) tensor.shape[inner] = cursor_.number<uint64_t>();
    tensor.count = count_of(tensor.shape);
    tensor.columns = rank == 0 ? 1 : tensor.shape.back();

    const auto id = cursor_.number<uint32_t>();
    const auto type = std::ranges::find(tensor_types(), id, &TensorType::id);
    if (type == tensor_types().end()) {
      fail(file_.path(),
           fmt::format("tensor {} has the unknown type {}", in_quotes(tensor.name), id),
           "give the model's F16, BF16 or F32 file");
    }
    if (tensor.columns % type->block_weights != 0) {
      reject("its rows are not whole blocks of " + type->codec->name());
    }
    tensor.codec = type->codec;
    tensor.parts[kValues] = {0, cursor_.number<uint64_t>(),
                             multiply_sizes(tensor.count / type->block_weights, type->block_bytes)};
    return tensor;
  }

  void place(std::span<Tensor> tensors, uint32_t file_index, uint64_t alignment) const {
    const uint64_t data_offset = round_up(cursor_.position(), alignment);
    uint64_t end = 0;
    for (Tensor& tensor : tensors) {
      Extent& values = tensor.parts[kValues];
      if (values.offset != round_up(end, alignment)) {
        fail_tensor(file_.path(), tensor.name, "its data does not follow the tensor before it");
      }
      end = values.end();
      if (add_sizes(data_offset, end) > file_.size()) {
        fail_damaged(file_.path(),
                     "truncated: the file is cut off in tensor " + in_quotes(tensor.name));
      }
      values = {file_index, data_offset + values.offset, values.size};
    }
  }

  const InputFile& file_;
  Cursor cursor_;
};

}  // namespace

uint64_t alignment_of(const Metadata& metadata) {
  return metadata.number("general.alignment").value_or(32);
}

Metadata read_header(const InputFile& file, uint32_t file_index, std::vector<Tensor>& tensors) {
  return HeaderReader(file).read(file_index, tensors);
}

}  // namespace tbq::gguf
