#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "base/cancel.hpp"
#include "base/pointers.hpp"
#include "base/text.hpp"
#include "codecs/integers.hpp"
#include "codecs/plain.hpp"
#include "formats/entry.hpp"
#include "formats/record.hpp"
#include "formats/signature.hpp"
#include "formats/tbm/header.hpp"
#include "formats/tbm/tbm.hpp"

namespace tbq::tbm {
namespace {

BlobHeader read_header(const InputFile& file, uint64_t offset) {
  BlobHeader header;
  file.read(offset, {reinterpret_cast<uint8_t*>(&header), sizeof header});
  return header;
}

[[noreturn]] void fail_without_index(const InputFile& file) {
  if (file.size() < sizeof kBlobMagic || load<uint32_t>(file.read_head(4).data()) != kBlobMagic) {
    fail(file.path(), "not a .tbm file: it has neither the magic number nor an index",
         "give a model in one of the formats that 'tb-quant --help' names");
  }
  // A .tbm that was cut right behind its first blob looks the same, so the name decides.
  if (file.size() >= kBlobHeaderSize && lower_case(file.path().extension().native()) != ".tbm") {
    const BlobHeader header = read_header(file, 0);
    if (add_sizes(header.masks_offset, header.num_mask_bytes) == file.size()) {
      fail(file.path(), "a lone .tb blob, without an index",
           "give the model.tbm that tb-prune writes beside it, or merge the blobs into one");
    }
  }
  fail(file.path(),
       "truncated, or a lone .tb blob: it has the magic number but no index at its end",
       "copy, download or export the whole .tbm again");
}

// Where the index starts. The end of a truncated file is weights, which spell any length at all.
uint64_t find_index(const InputFile& file) {
  if (file.size() < sizeof(uint32_t)) fail_without_index(file);
  const uint64_t end = file.size() - sizeof(uint32_t);
  const auto length = load<uint32_t>(file.read_text(end, sizeof(uint32_t)).data());
  if (length == 0 || length > end) fail_without_index(file);
  const std::string start = file.read_text(end - length, std::min<uint32_t>(length, 256));
  const size_t opening = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (opening != std::string::npos && start[opening] != '{' && start[opening] != '[') {
    fail_without_index(file);
  }
  return end - length;
}

CodecPtr codec_of(const BlobHeader& header, const Entry& entry) {
  const uint8_t precision = header.precision;
  if (precision <= static_cast<uint8_t>(FloatType::F64)) {
    return float_codec(static_cast<FloatType>(precision));
  }
  if (precision != kPrecisionInt4 && precision != kPrecisionInt8) {
    entry.reject(fmt::format("its header has the unknown precision code {}", precision));
  }
  return integer_codec({precision == kPrecisionInt4 ? 4U : 8U, entry.number_or("zp_count", 0) != 0},
                       entry.number_or("group_size", 0), Packing::Flat);
}

void require_agreement(const Tensor& tensor, const Entry& entry) {
  const auto require = [&](std::string_view key, uint64_t actual) {
    const uint64_t claimed = entry.number_or(key, actual);
    if (claimed == actual) return;
    entry.reject(fmt::format("the index disagrees with its header: \"{}\" is {}, not {}", key,
                             claimed, actual));
  };
  require("num_weights", tensor.count);
  require("num_mask_bytes", tensor.masks.size);
  require("nm_n", tensor.nm_n);
  require("nm_m", tensor.nm_m);
  if (tensor.codec->is_quantized()) {
    require("scale_count", tensor.parts[kScales].size / sizeof(float));
    require("zp_count", tensor.parts[kZeroPoints].size);
  }
  if (entry.has("dtype") && entry.text("dtype") != tensor.codec->name()) {
    entry.reject(fmt::format("the index disagrees with its header: \"dtype\" is {}, not {}",
                             in_quotes(entry.text("dtype")), tensor.codec->name()));
  }
}

Tensor read_tensor(const InputFile& file, const Entry& entry, uint64_t index_offset) {
  const uint64_t offset = entry.number("offset");
  if (add_sizes(offset, kBlobHeaderSize) > index_offset) {
    entry.reject(fmt::format("the index points outside the file's data, at byte {}", offset));
  }
  const BlobHeader header = read_header(file, offset);
  if (header.magic != kBlobMagic) entry.reject("its blob has a bad magic number");
  if (header.version != kBlobVersion) {
    entry.reject(fmt::format("its blob has version {}, not {}", +header.version, kBlobVersion));
  }
  Tensor tensor;
  tensor.name = entry.tensor();
  tensor.shape = entry.numbers("shape");
  tensor.count = header.num_weights;
  // Pruners drop dimensions after the second, so only the first can be trusted.
  const uint64_t rows = tensor.shape.empty() ? 1 : tensor.shape[0];
  tensor.columns = rows == 0 ? 0 : tensor.count / rows;
  tensor.nm_n = header.nm_n;
  tensor.nm_m = header.nm_m;
  tensor.store_with(codec_of(header, entry));
  tensor.header = {0, offset, kBlobHeaderSize};
  const uint64_t weights_end = place_weights(tensor, add_sizes(offset, header.weights_offset));
  tensor.masks = {0,
                  header.num_mask_bytes == 0 ? weights_end : add_sizes(offset, header.masks_offset),
                  header.num_mask_bytes};
  require_agreement(tensor, entry);
  if (std::max(weights_end, tensor.masks.end()) > index_offset) {
    entry.reject("its weights or masks reach outside the file's data");
  }
  if (tensor.parts[kValues].offset < tensor.header.end() || tensor.masks.offset < weights_end) {
    entry.reject("its header, weights and masks overlap");
  }
  return tensor;
}

void require_no_overlap(const Model& model) {
  std::vector<const Tensor*> by_offset = pointers_to(model.tensors);
  std::ranges::stable_sort(by_offset, {},
                           [](const Tensor* tensor) { return tensor->header.offset; });
  const auto clash = std::ranges::adjacent_find(by_offset, [](const Tensor* a, const Tensor* b) {
    return a->masks.end() > b->header.offset;
  });
  if (clash == by_offset.end()) return;
  fail_damaged(model.path, fmt::format("tensors {} and {} overlap", in_quotes(clash[0]->name),
                                       in_quotes(clash[1]->name)));
}

}  // namespace

std::unique_ptr<Model> read(const fs::path& path) {
  const InputFile file(path);
  file.expect_small_reads();
  const uint64_t index_offset = find_index(file);
  const uint64_t index_size = file.size() - sizeof(uint32_t) - index_offset;
  require_index_size(path, "the index", index_size);
  auto model = std::make_unique<File>();
  model->path = path;
  model->files = {{path, "", file.stamp()}};
  model->index = parse_object(file.read_text(index_offset, index_size), path, "the index");
  const Json& entries = member(model->index.root, "tensors");
  if (!entries.is_array()) fail_damaged(path, "the index has no list of \"tensors\"");

  const bool is_ours = model->index.root.contains(kRecordKey);
  std::unordered_set<std::string_view> names;
  model->tensors.reserve(entries.size());
  for (const Json& object : entries) {
    throw_if_cancelled();
    if (!is_text(member(object, "name"))) {
      fail_damaged(path, fmt::format("entry {} of the index has no name", model->tensors.size()));
    }
    const auto& name = member(object, "name").get_ref<const std::string&>();
    const Entry entry(object, path, name);
    if (!names.insert(name).second) entry.reject("the index repeats this name");
    Tensor& tensor = model->tensors.emplace_back(read_tensor(file, entry, index_offset));
    if (is_ours || entry.has(kChecksumKey)) {
      tensor.checksum = parse_checksum(entry.text(kChecksumKey), path, name);
    }
  }
  require_no_overlap(*model);
  const Json& record = member(model->index.root, kRecordKey);
  if (is_ours) read_record(*model, record, record);
  return model;
}

}  // namespace tbq::tbm
