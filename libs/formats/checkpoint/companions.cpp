#include "formats/checkpoint/companions.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/signature.hpp"

namespace tbq::checkpoint {
namespace {

// "" for what is absent or no file, since whoever needs it says so.
std::string text_of(const Listing& entries, const std::string& name) {
  const auto found = std::ranges::find(
      entries, name, [](const auto& entry) { return entry.path().filename().string(); });
  std::error_code ignored;
  if (found == entries.end() || !found->is_regular_file(ignored)) return "";
  return InputFile(found->path()).read_head(kLargestIndex);
}

// Classes are named as "module.Class", in strings at any depth.
// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
void add_modules_in(const Json& value, std::vector<std::string>& modules) {
  if (value.is_structured()) {
    for (const Json& part : value) add_modules_in(part, modules);
  } else if (is_text(value)) {
    const auto& reference = value.get_ref<const std::string&>();
    modules.push_back(reference.substr(0, reference.rfind('.')));
  }
}

void add_imports_in(const std::string& code, std::vector<std::string>& modules) {
  static const RE2 kImport(
      R"((?m)^\s*(?:(?:from|import) +\.(\w+)|from +\. +import +(\([^)]*|[^\n#]*)))", RE2::Latin1);
  static const RE2 kWord(R"((\w+))", RE2::Latin1);
  re2::StringPiece rest(code);
  for (std::string one, several; RE2::FindAndConsume(&rest, kImport, &one, &several);) {
    re2::StringPiece names(several += one);
    while (RE2::FindAndConsume(&names, kWord, &one)) modules.push_back(one);
  }
}

}  // namespace

std::string read_whole(const InputFile& file) {
  require_index_size(file.path(), "the file", file.size());
  return file.read_head(file.size());
}

JsonDocument read_json_file(const fs::path& path) {
  const InputFile file(path);
  read_signature(file);
  return parse_object(read_whole(file), path, "the file", RepeatedKeys::TakeLast);
}

bool is_companion(const std::string& file_name) {
  static const RE2 kNames(
      R"(((generation|tokenizer|processor|(audio_|video_)?preprocessor|sentence_\w+)_config)"
      R"(|config_sentence_transformers|modules|tokenizer|tekken|special_tokens_map|added_tokens)"
      R"(|(entity_)?vocab|normalizer|chat_template)\.json|(vocab|merges|dict)\.txt|bpe\.codes)"
      R"(|(tokenizer|spiece|spm|sentencepiece(\.bpe)?|tiktoken)\.model(\.v\d+\w*)?|.+\.(spm|tiktoken))"
      R"(|chat_template\.jinja|\.gitattributes)"
      R"(|(?i:(readme|(\w+[-_])?licen[cs]e|notice|copying|use_policy)([-_][\w-]*(\.\d+)?)?(\.(md|txt|rst|pdf))?))",
      RE2::Latin1);
  return RE2::FullMatch(file_name, kNames);
}

bool is_module_file(const std::string& file_name) {
  return is_companion(file_name) || file_name.ends_with("config.json") ||
         file_name == "model.safetensors" || file_name == "pytorch_model.bin";
}

std::vector<SentenceModule> sentence_modules(const fs::path& folder, const Listing& entries) {
  const std::string list = as_utf8(text_of(entries, kModulesName));
  if (list.empty()) return {};
  const JsonDocument wrapped = parse_object("{\"list\":" + list + '}', folder / kModulesName,
                                            "the file", RepeatedKeys::TakeLast);
  std::vector<SentenceModule> modules;
  for (const Json& module : member(wrapped.root, "list")) {
    const fs::path path = (fs::path(text_or_empty(module, "path")) / "").lexically_normal();
    modules.push_back({path == "." ? "" : path.parent_path(), text_or_empty(module, "type")});
  }
  return modules;
}

std::set<std::string> needed_code(const Json& config, std::span<const SentenceModule> modules,
                                  const Listing& entries) {
  const auto is_code = [](const auto& entry) { return entry.path().extension() == ".py"; };
  if (std::ranges::none_of(entries, is_code)) return {};
  std::vector<std::string> pending;
  add_modules_in(member(config, "auto_map"), pending);
  add_modules_in(member(config, "custom_pipelines"), pending);
  for (const SentenceModule& module : modules) add_modules_in(module.type, pending);
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    if (name.ends_with("_config.json") && is_companion(name) && size_or_zero(entry) > 0) {
      add_modules_in(member(read_json_file(entry.path()).root, "auto_map"), pending);
    }
  }
  std::set<std::string> files;
  while (!pending.empty()) {
    const std::string name = pending.back() + ".py";
    pending.pop_back();
    if (files.insert(name).second) add_imports_in(text_of(entries, name), pending);
  }
  return files;
}

}  // namespace tbq::checkpoint
