#include "formats/checkpoint/model_card.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "io/hub_cache.hpp"
#include "io/input_file.hpp"

namespace tbq::checkpoint {
namespace {

constexpr uint64_t kLargestCard = kMiB;
constexpr const char* kBeforeRecipe = "\nThis model was quantized by tb-quant, with:\n\n    ";
constexpr const char* kAfterRecipe = "\n\nWhat follows is the original model's card.\n\n";

// The card's own base model is the source's parent, not the output's, so it becomes a comment.
std::string with_relation(std::string settings, const std::string& id) {
  static const RE2 kOld(R"((?m)^(["']?base_model(?:_relation)?["']? *:.*\n(?:[ \t-].*\n)*))",
                        RE2::Latin1);
  std::string old;
  re2::StringPiece rest(settings);
  for (std::string entry; RE2::FindAndConsume(&rest, kOld, &entry);) old += entry;
  RE2::GlobalReplace(&settings, kOld, "");
  RE2::GlobalReplace(&old, RE2("(.*\n)", RE2::Latin1), R"(# \1)");
  settings += old;
  if (!id.empty()) settings += "base_model: " + id + '\n';
  return settings + "base_model_relation: quantized\n";
}

}  // namespace

std::string base_model_at(const fs::path& folder) {
  const std::string id = hub_id_of(folder);
  return std::ranges::count(id, '/') > 1 ? "" : id.substr(0, id.find('@'));
}

std::string base_model_in(const fs::path& card) {
  std::string id;
  RE2::PartialMatch(
      InputFile(card).read_head(kLargestCard),
      RE2(R"(\nbase_model: (\S+)\nbase_model_relation: quantized\n---\n)", RE2::Latin1), &id);
  return id;
}

std::optional<std::string> quantized_card(const SourceFile& file, const RecipeText& recipe,
                                          const std::string& id) {
  if (file.name != "README.md" || file.stamp.size > kLargestCard) return std::nullopt;
  std::string card = as_utf8(InputFile(file.path).read_head(kLargestCard));
  RE2::GlobalReplace(&card, RE2("\r\n", RE2::Latin1), "\n");
  std::string settings;
  std::string body = card;
  RE2::FullMatch(card, RE2(R"((?s)\s*--- *\n(.*?\n)??--- *(?:\n|$)(.*))", RE2::Latin1), &settings,
                 &body);

  // A dequantized model still has its earlier recipe.
  RE2::Replace(&body, RE2(fmt::format("^{}.*{}", kBeforeRecipe, kAfterRecipe), RE2::Latin1), "");
  // Nothing can be appended to settings in braces.
  if (!settings.starts_with('{')) settings = with_relation(std::move(settings), id);
  return fmt::format("---\n{}---\n{}{}{}{}", settings, kBeforeRecipe, printable(recipe.flags()),
                     kAfterRecipe, body);
}

}  // namespace tbq::checkpoint
