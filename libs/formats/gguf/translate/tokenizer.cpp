// Gathers a tokenizer from its several files, with transformers' order of precedence.
#include "formats/gguf/translate/tokenizer.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <unordered_set>

#include "base/text.hpp"
#include "formats/checkpoint/companions.hpp"
#include "formats/gguf/translate/vocabulary.hpp"
#include "io/input_file.hpp"

namespace tbq::gguf {
namespace {

class Tokenizer {
 public:
  Tokenizer(const checkpoint::Folder& source, Design& design)
      : source_(source),
        design_(design),
        notes_(design.notes),
        vocabulary_(design.vocabulary),
        whole_(read("tokenizer.json")),
        settings_(read("tokenizer_config.json")),
        specials_(read("special_tokens_map.json")) {}

  void describe() {
    read_vocabulary();
    const JsonDocument added = read("added_tokens.json");
    for (const auto& [token, id] : added.root.items()) {
      add_token(id, {{"content", token}});
    }
    for (const auto& [id, token] : member(settings_.root, "added_tokens_decoder").items()) {
      add_token(parse_unsigned(id).value_or(UINT64_MAX), token);
    }
    for (const Json& token : member(whole_.root, "added_tokens")) {
      add_token(member(token, "id"), token);
    }
    describe_stripping();
    describe_special_tokens();
    describe_vocabulary();
    describe_templates();
  }

 private:
  bool has(std::string_view name) const {
    return std::ranges::contains(source_.companion_files(), name, &SourceFile::name);
  }
  JsonDocument read(std::string_view name) const {
    return has(name) ? checkpoint::read_json_file(source_.path / name) : JsonDocument();
  }

  static std::string key(std::string_view name) { return fmt::format("tokenizer.ggml.{}", name); }

  void read_vocabulary() {
    if (has("tokenizer.json")) {
      read_tokenizer_json(source_.path / "tokenizer.json", whole_.root, design_.is("gemma4"),
                          vocabulary_, notes_);
    } else if (has("tokenizer.model") && !design_.is("gemma4")) {
      read_sentencepiece(source_.path / "tokenizer.model", vocabulary_);
    } else {
      fail(source_.path, "a GGUF holds the tokenizer, but tokenizer.json is missing",
           "copy it from the base model, or write it with AutoTokenizer's save_pretrained()");
    }
    const Json& adds_space = member(settings_.root, "add_prefix_space");
    if (vocabulary_.model == "llama" && adds_space.is_boolean()) {
      vocabulary_.adds_space = adds_space;
    }
  }

  void add_token(const Json& id, const Json& entry) {
    // llama.cpp shows control tokens to nobody, but its parser has to see Gemma 4's markup.
    static const RE2 kControl(R"(<\|[^"]*\|>|<unused\d+>)");
    static const RE2 kMarkup(
        R"(<\|(channel|tool_call|tool_response|"\|)>|<(channel|tool_call|tool_response)\|>)");
    std::string token = text_or_empty(entry, "content");
    if (!id.is_number_unsigned() || token.empty()) {
      fail_damaged(source_.path, "an added token has no id or no text");
    }
    if (id >= vocabulary_.tokens.size()) {
      notes_[fmt::format("left out added tokens for which the model's {} rows have no place",
                         vocabulary_.tokens.size())] = Severity::Info;
      return;
    }
    TokenType type = TokenType::UserDefined;
    if ((member(entry, "special") == true || RE2::FullMatch(token, kControl)) &&
        !RE2::FullMatch(token, kMarkup)) {
      type = TokenType::Control;
    }
    // It looks for these in the text itself, before spaces are marked.
    if (type == TokenType::UserDefined && vocabulary_.model == "llama") {
      RE2::GlobalReplace(&token, "\u2581", " ");
    }
    const bool strips_after = member(entry, "rstrip") == true;
    const bool is_fussy = member(entry, "lstrip") == true || member(entry, "single_word") == true;
    if (strips_after || is_fussy) stripping_ = token;
    const bool phi3_would_not = token == "<unk>" || token == "<s>" || token == "<|endoftext|>";
    strips_like_phi3_ &= !is_fussy && (strips_after != phi3_would_not || !entry.contains("rstrip"));
    vocabulary_.put(source_.path, id, std::move(token), type);
  }

  // The name is llama.cpp's only switch for that, and it then needs Phi-3's tokens.
  void describe_stripping() {
    if (stripping_.empty()) return;
    if (design_.is("phi3") && strips_like_phi3_ && id_of("<|endoftext|>") && id_of("<unk>") &&
        id_of("<s>") && id_of("</s>")) {
      design_.keys.add_text("general.name", "Phi-3");
      return;
    }
    notes_[fmt::format(
        "llama.cpp ignores the tokenizer's rules for the spaces beside tokens such as {}",
        in_quotes(stripping_))] = Severity::Warning;
  }

  std::optional<uint32_t> id_of(const std::string& token) const {
    const auto found = std::ranges::find(vocabulary_.tokens, token);
    if (token.empty() || found == vocabulary_.tokens.end()) return std::nullopt;
    return static_cast<uint32_t>(found - vocabulary_.tokens.begin());
  }

  std::optional<uint32_t> special_id(const std::string& kind) const {
    for (const JsonDocument* file : {&settings_, &specials_}) {
      const Json& token = member(file->root, kind + "_token");
      if (const auto id =
              id_of(is_text(token) ? token.get<std::string>() : text_or_empty(token, "content"))) {
        return id;
      }
    }
    const Json& ids = design_.config[kind + "_token_id"];
    const Json& id = ids.is_array() && !ids.empty() ? ids.front() : ids;
    if (id.is_number_unsigned() && id < vocabulary_.tokens.size()) return id.get<uint32_t>();
    return std::nullopt;
  }

  // The tokens before and after each text, if tokenizer.json says.
  std::optional<std::array<std::string, 2>> frame() const {
    for (const Json& step : steps_of(member(whole_.root, "post_processor"), "processors")) {
      if (member(step, "type") == "ByteLevel") continue;
      if (member(step, "type") != "TemplateProcessing") {
        fail_tokenizer(source_.path / "tokenizer.json",
                       "its \"post_processor\" is of no known kind");
      }
      std::array<std::string, 2> ends;
      size_t side = 0;
      for (const Json& part : member(step, "single")) {
        if (part.contains("Sequence")) {
          side = 1;
        } else if (!std::exchange(ends[side], text_or_empty(member(part, "SpecialToken"), "id"))
                        .empty()) {
          fail_tokenizer(source_.path / "tokenizer.json",
                         "it puts several tokens beside each text");
        }
      }
      return ends;
    }
    return std::nullopt;
  }

  // llama.cpp knows the usual ones by their spelling, and has keys for two more.
  void describe_other_stops(std::optional<uint32_t> main) {
    const JsonDocument generation = read("generation_config.json");
    const Json& own = member(generation.root, "eos_token_id");
    std::vector<const char*> names = {"eot_token_id", "eom_token_id"};
    for (const Json& id : own.is_null() ? design_.config["eos_token_id"] : own) {
      if (names.empty() || !id.is_number_unsigned() || id >= vocabulary_.tokens.size() ||
          id.get<uint32_t>() == main) {
        continue;
      }
      design_.keys.add(key(names.back()), id.get<uint32_t>());
      names.pop_back();
    }
  }

  void describe_special_tokens() {
    const auto ends = frame();
    for (const size_t side : {0U, 1U}) {
      const std::string kind = side == 0 ? "bos" : "eos";
      const std::string flag = "add_" + kind + "_token";
      const Json& asked = member(settings_.root, flag);
      const bool by_default = side == 0 && !has("tokenizer.json");
      const std::optional<uint32_t> framing = ends ? id_of((*ends)[side]) : std::nullopt;
      const std::optional<uint32_t> id = framing ? framing : special_id(kind);
      if (id) design_.keys.add(key(kind + "_token_id"), *id);
      if (side == 1) describe_other_stops(id);
      design_.keys.add_flag(key(flag), ends                 ? framing.has_value()
                                       : asked.is_boolean() ? asked.get<bool>()
                                                            : by_default);
    }
    if (const auto id = special_id("unk")) design_.keys.add(key("unknown_token_id"), *id);
    if (const auto id = special_id("pad")) design_.keys.add(key("padding_token_id"), *id);
  }

  void describe_vocabulary() {
    std::unordered_set<std::string_view> seen;
    // From the end, since an added token wins over its twin, and llama.cpp aborts on twins.
    for (size_t id = vocabulary_.tokens.size(); id-- > 0;) {
      std::string& token = vocabulary_.tokens[id];
      if (!token.empty() && !seen.insert(token).second) token.clear();
    }
    for (size_t id = 0; id < vocabulary_.tokens.size(); ++id) {
      std::string& token = vocabulary_.tokens[id];
      if (!token.empty()) continue;
      for (token = fmt::format("[PAD{}]", id); seen.contains(token);) token += '_';
      vocabulary_.types[id] = TokenType::Unused;
    }
    Metadata& keys = design_.keys;
    keys.add_text(key("model"), vocabulary_.model);
    keys.add_text(key("pre"), vocabulary_.splitter);
    keys.add_flag(key("add_space_prefix"), vocabulary_.adds_space);
    keys.add_texts(key("tokens"), vocabulary_.tokens);
    keys.add_array(key("token_type"), ValueType::I32, vocabulary_.types);
    if (vocabulary_.model == "llama") {
      return keys.add_array(key("scores"), ValueType::F32, vocabulary_.scores);
    }
    keys.add_texts(key("merges"), vocabulary_.merges);
  }

  std::map<std::string, std::string> templates() {
    std::map<std::string, std::string> found;
    for (const SourceFile& file : source_.companion_files()) {
      const bool is_default = file.name == "chat_template.jinja";
      if (!is_default &&
          !(file.name.starts_with("additional_chat_templates/") && file.name.ends_with(".jinja"))) {
        continue;
      }

      std::string& text = found[is_default ? "default" : fs::path(file.name).stem().native()] =
          checkpoint::read_whole(InputFile(file.path));
      // As Python reads text; and an editor's byte-order mark is no part of the prompt.
      RE2::GlobalReplace(&text, "\r\n?", "\n");
      if (text.starts_with("\uFEFF")) text.erase(0, 3);
    }
    if (!found.empty()) return found;
    const bool is_in_settings = settings_.root.contains("chat_template");
    const JsonDocument own_file = is_in_settings ? JsonDocument() : read("chat_template.json");
    const Json& listed = member(is_in_settings ? settings_.root : own_file.root, "chat_template");
    if (is_text(listed)) return {{"default", listed}};
    for (const Json& entry : listed) {
      found[text_or_empty(entry, "name")] = text_or_empty(entry, "template");
    }
    return found;
  }

  void describe_templates() {
    std::vector<std::string> names;
    for (const auto& [name, text] : templates()) {
      if (name != "default") names.push_back(name);
      design_.keys.add_text(
          name == "default" ? "tokenizer.chat_template" : "tokenizer.chat_template." + name, text);
    }
    if (!names.empty()) design_.keys.add_texts("tokenizer.chat_templates", names);
  }

  const checkpoint::Folder& source_;
  Design& design_;
  Notes& notes_;
  Vocabulary vocabulary_;
  const JsonDocument whole_;
  const JsonDocument settings_;
  const JsonDocument specials_;

  bool strips_like_phi3_ = true;
  std::string stripping_;  // A token that swallows the spaces beside it.
};

}  // namespace

void describe_tokenizer(const checkpoint::Folder& source, Design& design) {
  Tokenizer(source, design).describe();
}

}  // namespace tbq::gguf
