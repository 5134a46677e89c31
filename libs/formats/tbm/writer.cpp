#include "formats/tbm/header.hpp"
#include "formats/tbm/tbm.hpp"

namespace tbq {
namespace {

constexpr uint64_t kBlobAlignment = 64;

uint8_t precision_of(const Tensor& tensor) {
  if (const Encoding* encoding = tensor.encoding()) {
    return encoding->codebook.bits == 4 ? kPrecisionInt4 : kPrecisionInt8;
  }
  return static_cast<uint8_t>(std::get<FloatType>(tensor.storage));
}

// Returns where the blob ends. The runtime expects no padding inside it.
uint64_t place_blob(PlacedTensor& placed, uint64_t previous_end) {
  Tensor& tensor = placed.tensor;
  const uint64_t start = round_up(previous_end, kBlobAlignment);
  placed.padding = start - previous_end;
  tensor.header = {0, start, kBlobHeaderSize};
  tensor.values.offset = tensor.header.end();
  tensor.scales.offset = tensor.values.end();
  tensor.zero_points.offset = tensor.scales.end();
  tensor.masks.offset = tensor.zero_points.end();
  placed.header.resize(sizeof(BlobHeader));
  store(placed.header.data(), BlobHeader{kBlobMagic, kBlobVersion, tensor.nm_n, tensor.nm_m,
                                         tensor.count, tensor.masks.size, kBlobHeaderSize,
                                         tensor.masks.offset - start, precision_of(tensor)});
  return tensor.masks.end();
}

void describe_quantized(Json& entry, Tensor& tensor) {
  entry["scale_count"] = tensor.scales.size / sizeof(float);
  entry["group_size"] = tensor.encoding()->group_size;
  entry.erase("zp_count");
  if (tensor.zero_points.size > 0) entry["zp_count"] = tensor.zero_points.size;
  // The runtime sizes its buffer from the shape.
  const std::vector<uint64_t> matrix = {tensor.rows(), tensor.columns()};
  if (tensor.shape != matrix) entry["source_shape"] = tensor.shape;
  entry["shape"] = tensor.shape = matrix;
}

void describe_decoded(Json& entry) {
  for (const char* key : {"scale_count", "group_size", "zp_count"}) entry.erase(key);
  // The runtime refuses a shape of more dimensions, so such a one stays where it is.
  const auto original = entry.find("source_shape");
  if (original == entry.end() || !original->is_array() || original->size() != 2) return;
  entry["shape"] = *original;
  entry.erase("source_shape");
}

}  // namespace

Layout Tbm::lay_out(std::span<const Storage> storages,
                    const std::optional<RecipeRecord>& recipe) const {
  // Written member by member, to learn where the checksums go and to avoid a second tree.
  std::string text = "{";
  for (const auto& [key, value] : index_.items()) {
    if (key != "tensors" && key != kRecordKey) text += Json(key).dump() + ':' + value.dump() + ',';
  }
  if (recipe) {
    Json record = recipe_json(*recipe);
    record["version"] = kRecordVersion;
    text += Json(kRecordKey).dump() + ':' + record.dump() + ',';
  }
  text += "\"tensors\":[";

  Layout layout;
  layout.has_checksums = recipe.has_value();
  layout.tensors.reserve(storages.size());
  uint64_t end = 0;
  for (size_t index = 0; index < storages.size(); ++index) {
    const Tensor& source = model_.tensors[index];
    PlacedTensor& placed = layout.tensors.emplace_back(stored_as(source, storages[index]));
    Tensor& tensor = placed.tensor;
    end = place_blob(placed, end);

    Json entry = index_["tensors"][index];
    entry["offset"] = tensor.header.offset;
    entry["dtype"] = type_name(tensor.storage);
    entry["num_weights"] = tensor.count;
    entry["num_mask_bytes"] = tensor.masks.size;
    entry["nm_n"] = tensor.nm_n;
    entry["nm_m"] = tensor.nm_m;
    entry.erase(kChecksumKey);
    if (tensor.encoding() != nullptr) {
      describe_quantized(entry, tensor);
    } else if (source.encoding() != nullptr) {
      describe_decoded(entry);
    }
    if (index > 0) text += ',';
    text += entry.dump();
    if (recipe) {
      text.back() = ',';
      append_checksum_slot(text, kChecksumKey, placed);
      text += '}';
    }
  }
  text += "]}";

  require_index_size(model_.path, "the output's index", text.size());
  const auto length = static_cast<uint32_t>(text.size());
  text.resize(length + sizeof length);
  store(&text[length], length);
  layout.files.push_back({"", add_sizes(end, text.size()), std::move(text), end, std::nullopt});
  return layout;
}

}  // namespace tbq
