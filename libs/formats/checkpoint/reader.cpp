#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "formats/checkpoint/companions.hpp"
#include "formats/checkpoint/packed_layer.hpp"
#include "formats/checkpoint/shards.hpp"
#include "formats/record.hpp"
#include "formats/signature.hpp"

namespace tbq::checkpoint {
namespace {

void read_shards(Folder& model, const Shards& shards) {
  for (const SourceFile& shard : shards.files) {
    const InputFile file(shard.path);
    model.metadata.push_back(
        read_safetensors(file, static_cast<uint32_t>(model.files.size()), model.tensors));
    model.files.push_back({shard.path, shard.name, file.stamp()});
  }
  std::unordered_map<std::string_view, const SourceFile*> file_of_tensor;
  for (const Tensor& tensor : model.tensors) {
    const SourceFile& file = model.files[tensor.parts[kValues].file];
    if (file_of_tensor.emplace(tensor.name, &file).second) continue;
    fail_damaged(file.path, fmt::format("tensor {} is in two shards", in_quotes(tensor.name)));
  }
  for (const auto& [tensor, value] : member(shards.index.root, "weight_map").items()) {
    const auto& shard = value.get_ref<const std::string&>();
    const SourceFile* file = file_of_tensor[tensor];
    if (file != nullptr && file->name == shard) continue;
    fail_damaged(model.path / shard, fmt::format("tensor {} is missing, though {} puts it here",
                                                 in_quotes(tensor), kShardIndexName));
  }
  model.indexed = shards.indexed;
  model.index_is_bare =
      shards.index.root.size() + member(shards.index.root, "metadata").size() <= 3;
}

void add_other_files(Folder& model, FolderSurvey& survey) {
  const std::vector<SourceFile> shards = model.files;
  const auto is_shard = [&](const std::string& name) {
    return std::ranges::binary_search(shards, name, {}, &SourceFile::name);
  };
  for (const SourceFile& file : survey.companions) {
    if (is_shard(file.name)) continue;
    // A pointer in place of a picture harms nobody, but in place of the tokenizer it does.
    if (is_module_file(fs::path(file.name).filename()) && !file.name.ends_with(".pdf")) {
      require_not_lfs_pointer(InputFile(file.path));
    }
    model.files.push_back(file);
    ++model.companions;
  }
  model.files.push_back(*survey.config_file);
  if (model.indexed) model.files.push_back(*survey.shard_index);
  std::erase_if(survey.left_out, is_shard);
  model.left_out = std::move(survey.left_out);
}

// What was copied on request is no companion to a later reader, but is still part of the output.
void add_written_files(Folder& model) {
  std::map<std::string, std::string> unseen = model.written_files;
  for (const SourceFile& file : model.files) unseen.erase(printable(file.name));
  if (unseen.empty()) return;
  for (const std::string& name : files_under(model.path)) {
    if (!unseen.contains(printable(name))) continue;
    const std::optional<Stamp> stamp = stamp_of(model.path / name);
    if (stamp && stamp->is_regular) model.files.push_back({model.path / name, name, *stamp});
  }
}

void read_own_record(Folder& model) {
  std::string text = text_or_empty(model.metadata.front().root, kRecordKey);
  if (text.empty()) return;
  const JsonDocument record =
      parse_object(std::move(text), model.files.front().path, "tb-quant's record");
  read_record(model, record.root, member(record.root, "recipe"));
  for (const auto& [name, hash] : member(record.root, "files").items()) {
    model.written_files[name] = hash.is_string() ? hash : "";
  }
  add_written_files(model);
  if (!model.recipe) return;
  if (member(record.root, "config_xxh3") != hash_of_quantization(model.config.root)) {
    model.faults.push_back(fmt::format("\"{}\" in {} has changed", kQuantizationKey, kConfigName));
  }
  for (Tensor& tensor : model.tensors) {
    const uint32_t shard = tensor.parts[kValues].file;
    tensor.checksum =
        parse_checksum(text_or_empty(model.metadata[shard].root, kChecksumPrefix + tensor.name),
                       model.files[shard].path, tensor.name);
  }
}

// Loaders take packed experts only one by one. So where a checkpoint stacks them, each expert's
// part of the stack counts as a tensor.
void unstack_experts(Folder& model) {
  constexpr uint64_t kMostExperts = 4096;
  const auto is_stack = [](const Tensor& tensor) {
    return tensor.shape.size() == 3 && tensor.shape[0] <= kMostExperts && tensor.count > 0 &&
           tensor.codec->is_float() && !tensor.checksum &&
           (tensor.name.ends_with(".experts.down_proj") ||
            (tensor.name.ends_with(".experts.gate_up_proj") && tensor.shape[1] % 2 == 0));
  };
  if (std::ranges::none_of(model.tensors, is_stack)) return;
  const Architecture* const family = model.known_architecture();
  if (family == nullptr) return;
  std::vector<Tensor> tensors;
  for (Tensor& stack : model.tensors) {
    const std::string before = stack.name.substr(0, stack.name.rfind('.') + 1);
    if (!is_stack(stack) || family->locate(before + "0.down_proj.weight").module == nullptr) {
      tensors.push_back(std::move(stack));
      continue;
    }
    const uint64_t each = stack.name.ends_with("down_proj") ? 1 : 2;
    const uint64_t parts = stack.shape[0] * each;
    if (tensors.size() + parts > kLargestIndex / 100) {
      fail(model.path, "its experts are past the limit of a million tensors", "check the download");
    }
    const uint64_t size = stack.parts[kValues].size / parts;
    for (uint64_t part = 0; part < parts; ++part) {
      const char* const name = each == 1 ? "down" : part % 2 == 0 ? "gate" : "up";
      Tensor& tensor =
          tensors.emplace_back(Tensor{fmt::format("{}{}.{}_proj.weight", before, part / each, name),
                                      {stack.shape[1] / each, stack.columns},
                                      stack.count / parts,
                                      stack.columns,
                                      stack.codec});
      tensor.parts[kValues] = stack.parts[kValues].part(part * size, (part + 1) * size);
    }
  }
  model.tensors = std::move(tensors);
}

std::string_view why_unpackable(std::string_view type) {
  if (type == "gpt2") return "its layers are Conv1D, and loaders unpack only Linear";
  if (type == "t5") return "its code reads the layers' .weight, which packing removes";
  if (type == "granitemoe" || type == "gpt_oss") return "loaders cannot unpack its experts";
  return "it is untested, and a wrongly packed checkpoint can load without any error";
}

}  // namespace

std::unique_ptr<Model> read(const fs::path& path, ExtraFiles extra) {
  auto model = std::make_unique<Folder>();
  const bool names_file = !fs::is_directory(path);
  model->path = !names_file ? path : path.has_parent_path() ? path.parent_path() : ".";
  FolderSurvey survey = survey_folder(model->path, extra);
  const Shards shards = choose_shards(model->path, survey, names_file ? path.filename() : "");
  if (!survey.config_file) {
    fail(model->path, fmt::format("{} is missing", kConfigName),
         "put the model's own beside its weights");
  }
  model->config = std::move(survey.config);
  model->folders = survey.folders;
  model->has_sentence_modules = survey.has_sentence_modules;
  model->has_own_order = false;
  read_shards(*model, shards);
  add_other_files(*model, survey);
  recognise_quantized_layers(*model);
  read_own_record(*model);
  unstack_experts(*model);
  return model;
}

std::string hash_of_quantization(const Json& config) {
  return fingerprint(member(config, kQuantizationKey).dump());
}

std::string Folder::model_class() const {
  const Json& classes = member(config.root, "architectures");
  return classes.is_array() && !classes.empty() && is_text(classes[0]) ? classes[0] : "";
}

std::string Folder::model_type() const {
  std::string type = text_or_empty(config.root, "model_type");
  if (!type.empty()) return type;
  fail(path, "config.json has no \"model_type\"",
       "use the config.json that was saved with the model");
}

const Json& Folder::setting(std::string_view key) const {
  const Json& inner = member(member(config.root, "text_config"), key);
  return inner.is_null() ? member(config.root, key) : inner;
}

bool Folder::ties_head() const {
  const Json& outer = member(config.root, "tie_word_embeddings");
  const Json& inner = setting("tie_word_embeddings");
  // A wrapper and its text model each have the setting, and either may tie.
  return inner == true || (outer.is_boolean() ? outer == true : packed_architecture().ties_head);
}

const Architecture* Folder::known_architecture() const {
  const std::string type = text_or_empty(config.root, "model_type");
  const std::string inner = text_or_empty(member(config.root, "text_config"), "model_type");
  return architecture_of(type, inner == type ? "" : inner);
}

const Architecture& Folder::packed_architecture() const {
  if (const Architecture* const found = known_architecture()) return *found;
  const std::string type = model_type();
  fail(path,
       fmt::format("the model type {} is not supported{}: {}", in_quotes(type),
                   architecture_of(type) != nullptr ? " with this text model" : "",
                   why_unpackable(type)),
       gguf_architecture_of(type) != nullptr ? "name the output NAME.gguf, for llama.cpp"
                                             : "docs/checkpoints.md lists the supported types",
       Cause::Unsupported);
}

}  // namespace tbq::checkpoint
