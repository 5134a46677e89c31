#include "formats/token_file.hpp"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "base/cancel.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/signature.hpp"

namespace tbq {
namespace {

constexpr const char* kHowToMakeOne =
    "write a line {\"input_ids\": [...]} for each sequence, as docs/calibration.md shows";

// A tokenizer that returns tensors gives a list of sequences.
std::vector<const Json*> sequences_in(const Json& list) {
  if (!list.is_array() || list.empty() || !list.front().is_array()) return {&list};
  std::vector<const Json*> sequences;
  for (const Json& sequence : list) sequences.push_back(&sequence);
  return sequences;
}

void add_line(TokenFile& file, std::string line, size_t number) {
  const auto reject = [&](std::string_view problem) {
    fail(file.path, fmt::format("line {} {}", number, problem), kHowToMakeOne);
  };
  if (line[line.find_first_not_of(" \t\r")] != '{') {
    reject("is plain text or a bare list, but tb-quant has no tokenizer and reads JSON lines");
  }
  const JsonDocument object =
      parse_object(std::move(line), file.path, fmt::format("line {}", number));
  const std::vector<const Json*> sequences = sequences_in(member(object.root, "input_ids"));
  const std::vector<const Json*> masks = sequences_in(member(object.root, "attention_mask"));
  for (size_t index = 0; index < sequences.size(); ++index) {
    const Json& ids = *sequences[index];
    if (!ids.is_array()) reject("has no list \"input_ids\", and tb-quant has no tokenizer");
    const Json& mask = *masks[std::min(index, masks.size() - 1)];
    const size_t before = file.text.ids.size();
    for (size_t at = 0; at < ids.size(); ++at) {
      if (mask.is_array() && at < mask.size() && (mask[at] == 0 || mask[at] == false)) continue;
      const double id = ids[at].is_number() ? ids[at].get<double>() : NAN;
      if (id != std::floor(id)) reject("has an id that is not a whole number");
      if (id < 0 || id > UINT32_MAX) reject("has an id that is outside every vocabulary");
      file.text.ids.push_back(static_cast<uint32_t>(id));
    }
    if (file.text.ids.size() > before) file.text.lengths.push_back(file.text.ids.size() - before);
  }
}

}  // namespace

std::shared_ptr<const TokenFile> read_token_file(const fs::path& path, uint64_t fewest_tokens) {
  const InputFile input(path);
  require_not_lfs_pointer(input);
  require_index_size(path, "the file", input.size());
  std::string content = input.read_head(input.size());
  auto file = std::make_shared<TokenFile>(TokenFile{path, input.stamp(), hash(bytes_of(content))});
  std::istringstream lines(as_utf8(std::move(content)));
  size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    throw_if_cancelled();
    if (line.find_first_not_of(" \t\r") != std::string::npos) add_line(*file, line, number);
  }
  if (file->text.ids.size() >= fewest_tokens) return file;
  fail(path, fmt::format("too few tokens: it has {}", file->text.ids.size()),
       fmt::format("give at least {}, or let the model write its own text", fewest_tokens));
}

}  // namespace tbq
