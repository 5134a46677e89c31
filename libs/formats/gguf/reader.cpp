#include <fmt/format.h>

#include <unordered_set>

#include "base/pointers.hpp"
#include "base/text.hpp"
#include "formats/gguf/header.hpp"
#include "formats/gguf/parts.hpp"
#include "formats/gguf/presets.hpp"
#include "formats/record.hpp"

namespace tbq::gguf {
namespace {

Metadata add_part(File& model, const fs::path& path) {
  const InputFile file(path);
  model.files.push_back({path, "", file.stamp()});
  return read_header(file, static_cast<uint32_t>(model.files.size() - 1), model.tensors);
}

void read_all_parts(File& model, uint64_t count) {
  const std::vector<fs::path> parts = parts_by_name(model.path);
  if (parts.size() != count) {
    fail(model.path, fmt::format("it is one of {} parts, but is not named like one", count),
         fmt::format("name them NAME-00001-of-{:05}.gguf and so on", count));
  }
  model.files.clear();
  model.tensors.clear();
  for (const fs::path& path : parts) {
    if (!stamp_of(path)) {
      fail(path, "this part of the split model is missing", "download or copy it into this folder");
    }
    Metadata keys = add_part(model, path);
    if (keys.number("split.no") != model.files.size() - 1 || keys.number("split.count") != count) {
      fail_damaged(path, "its header says that it is another part than its name does");
    }
    if (model.files.size() == 1) model.metadata = std::move(keys);
  }
  const uint64_t promised = model.metadata.number("split.tensors.count").value_or(0);
  if (promised == model.tensors.size()) return;
  fail_damaged(model.path, fmt::format("its parts hold {} tensors instead of {}",
                                       model.tensors.size(), promised));
}

// llama-quantize copies our keys from its input, where they described other tensors.
bool was_quantized_since(const File& model, const Json& recipe) {
  const std::string dtype = text_or_empty(recipe, "dtype");
  return (dtype == "f32" || dtype == "f16" || dtype == "bf16") && model.is_quantized() &&
         model.metadata.number("general.file_type") != preset_named(dtype).id;
}

// People edit the metadata, so a misfit is a fault, not an error.
void read_own_keys(File& model) {
  const std::string_view text = model.metadata.text(kRecordName);
  if (text.empty()) return;
  const JsonDocument record = parse_object(std::string(text), model.path, "tb-quant's record");
  if (was_quantized_since(model, member(record.root, "recipe"))) return;
  read_record(model, record.root, member(record.root, "recipe"));
  std::vector<const Tensor*> tensors = pointers_to(std::as_const(model.tensors));
  if (member(record.root, "header_xxh3") != hash_of_header(model.metadata, tensors)) {
    model.faults.emplace_back("its metadata or list of tensors has changed since it was written");
  }
  const std::vector<std::string_view> checksums = model.metadata.texts(kChecksumsName);
  if (checksums.size() != tensors.size()) {
    model.faults.emplace_back("it does not have a checksum for each tensor");
    return;
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    Tensor& tensor = model.tensors[index];
    tensor.checksum = parse_checksum(checksums[index], model.path, tensor.name);
  }
}

}  // namespace

std::unique_ptr<File> read(const fs::path& path) {
  auto model = std::make_unique<File>();
  model->path = path;
  model->metadata = add_part(*model, path);
  if (const uint64_t count = model->metadata.number("split.count").value_or(0); count > 1) {
    read_all_parts(*model, count);
  }
  std::erase_if(model->metadata.keys,
                [](const Key& key) { return key.name.starts_with("split."); });
  std::unordered_set<std::string_view> names;
  for (const Tensor& tensor : model->tensors) {
    if (!names.insert(tensor.name).second) fail_tensor(path, tensor.name, "two have this name");
  }
  read_own_keys(*model);
  return model;
}

}  // namespace tbq::gguf
