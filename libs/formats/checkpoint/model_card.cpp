#include "formats/checkpoint/model_card.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "io/hub_cache.hpp"
#include "io/input_file.hpp"

namespace tbq::checkpoint {
namespace {

constexpr uint64_t kLargestCard = kMiB;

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

std::optional<std::string> quantized_card(const SourceFile& file, const RecipeText& recipe) {
  if (file.name != "README.md" || file.stamp.size > kLargestCard) return std::nullopt;
  std::string card = as_utf8(InputFile(file.path).read_head(kLargestCard));
  if (card.starts_with("\xEF\xBB\xBF")) card.erase(0, 3);
  RE2::GlobalReplace(&card, RE2("\r\n", RE2::Latin1), "\n");
  std::string settings;
  std::string body = card;
  RE2::FullMatch(card, RE2(R"((?s)\s*--- *\n(.*?\n)??--- *(?:\n|$)(.*))", RE2::Latin1), &settings,
                 &body);

  std::string id = hub_id_of(file.path.parent_path());
  id = id.substr(0, id.find('@'));
  if (std::ranges::count(id, '/') > 1) id.clear();
  // Nothing can be appended to settings in braces.
  if (!settings.starts_with('{')) settings = with_relation(std::move(settings), id);
  return fmt::format(
      "---\n{}---\n\nThis model was quantized by tb-quant, with:\n\n    {}\n\n"
      "What follows is the original model's card.\n\n{}",
      settings, printable(recipe.flags()), body);
}

}  // namespace tbq::checkpoint
