#include <algorithm>

#include "base/hash.hpp"
#include "base/pointers.hpp"
#include "base/text.hpp"
#include "formats/gguf/gguf.hpp"
#include "formats/gguf/presets.hpp"
#include "formats/gguf/types.hpp"
#include "formats/record.hpp"

namespace tbq::gguf {
namespace {

constexpr uint32_t kQuantizationVersion = 2;

// All but its offset.
void append_entry(std::string& bytes, const Tensor& tensor) {
  append_string(bytes, tensor.name);
  append_number(bytes, static_cast<uint32_t>(tensor.shape.size()));
  for (size_t inner = tensor.shape.size(); inner-- > 0;) append_number(bytes, tensor.shape[inner]);
  append_number(bytes, type_named(tensor.codec->name())->id);
}

void append_key(std::string& bytes, const Key& key) {
  append_string(bytes, key.name);
  append_number(bytes, key.type);
  bytes += key.value;
}

// The checksums come last, so that their places follow from the header's length.
void add_own_keys(Metadata& metadata, const Plan& plan) {
  if (!plan.recipe->imatrix.empty()) {
    metadata.add_text("quantize.imatrix.file", plan.recipe->imatrix);
  }
  const auto tensors =
      pointers_to(std::as_const(plan.tensors) | std::views::transform(&PlannedTensor::tensor));
  Json record = new_record(plan);
  record["recipe"] = recipe_json(*plan.recipe);
  record["header_xxh3"] = hash_of_header(metadata, tensors);
  metadata.add_text(kRecordName, record.dump());
  metadata.add_texts(kChecksumsName, std::vector(tensors.size(), hex16(0)));
}

}  // namespace

std::string hash_of_header(const Metadata& metadata, std::span<const Tensor* const> tensors) {
  std::vector<uint64_t> hashes;
  for (const Key& key : metadata.keys) {
    std::string bytes;
    append_key(bytes, key);
    if (!key.name.starts_with(kOwnPrefix)) hashes.push_back(hash(bytes_of(bytes)));
  }
  std::ranges::sort(hashes);
  std::string all;
  for (const uint64_t one : hashes) append_number(all, one);
  for (const Tensor* tensor : tensors) append_entry(all, *tensor);
  return fingerprint(all);
}

Metadata description_in(const Metadata& metadata) {
  Metadata description;
  std::ranges::copy_if(metadata.keys, std::back_inserter(description.keys), [](const Key& key) {
    return key.name != "general.file_type" && key.name != "general.quantization_version" &&
           !key.name.starts_with("quantize.imatrix.") && !key.name.starts_with(kOwnPrefix);
  });
  return description;
}

void lay_out(Metadata metadata, const fs::path& source, Plan& plan) {
  metadata.add("general.quantization_version", kQuantizationVersion);
  metadata.add("general.file_type", preset_of(plan).id);
  if (plan.recipe) add_own_keys(metadata, plan);

  std::string text(kMagic);
  append_number(text, kVersion);
  append_number<uint64_t>(text, plan.tensors.size());
  append_number<uint64_t>(text, metadata.keys.size());
  for (const Key& key : metadata.keys) append_key(text, key);

  constexpr uint64_t kDigits = 16;
  constexpr uint64_t kChecksumBytes = sizeof(uint64_t) + kDigits;
  const uint64_t alignment = plan.alignment = alignment_of(metadata);
  uint64_t checksum_end = text.size() - kChecksumBytes * plan.tensors.size();
  uint64_t end = 0;
  for (PlannedTensor& planned : plan.tensors) {
    planned.checksum_at = (checksum_end += kChecksumBytes) - kDigits;
    Extent& values = planned.tensor.parts[kValues];
    values = {0, end, values.size};
    append_entry(text, planned.tensor);
    append_number(text, end);
    end = round_up(values.end(), alignment);
  }
  if (text.size() > kLargestHeader) {
    fail(source, "the output's header would be past the limit of " + human_size(kLargestHeader),
         "remove some of its metadata");
  }
  const uint64_t data_offset = round_up(text.size(), alignment);
  for (PlannedTensor& planned : plan.tensors) planned.tensor.parts[kValues].offset += data_offset;
  plan.files.push_back({"", add_sizes(data_offset, end), std::move(text)});
}

}  // namespace tbq::gguf
