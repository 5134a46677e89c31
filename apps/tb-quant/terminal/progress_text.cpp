#include "terminal/progress_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace tbq {
namespace {

std::string time_left(const Snapshot& now) {
  if (now.worked_bytes == 0) return "starting";
  if (now.done_bytes >= now.total_bytes) return "finishing";
  const auto seconds = static_cast<uint64_t>(*now.seconds_left()) + 1;
  if (seconds < 3600) return fmt::format("{}:{:02} left", seconds / 60, seconds % 60);
  return fmt::format("{}h{:02} left", seconds / 3600, seconds / 60 % 60);
}

std::string figures(const Snapshot& now, bool with_sizes) {
  const int percent = static_cast<int>(100 * ratio(now.done_bytes, now.total_bytes));
  if (const auto [name, layer, layers] = now.phase; !name.empty()) {
    return fmt::format("{:3}% {}{}  {}", percent, name,
                       layer > 0 ? fmt::format(", layer {}/{}", layer, layers) : "",
                       time_left(now));
  }
  const auto rate = static_cast<uint64_t>(ratio(now.worked_bytes, now.seconds));
  const std::string sizes = fmt::format("{}/{}  {}/s  ", human_size(now.done_bytes),
                                        human_size(now.total_bytes), human_size(rate));
  return fmt::format("{:3}% {}{}", percent, with_sizes ? sizes : " ", time_left(now));
}

// Whatever is not ASCII is given two columns, the most it can take.
size_t most_columns(std::string_view text) {
  size_t columns = 0;
  for (const char byte : text) columns += (byte & 0x80) == 0 ? 1 : (byte & 0x40) == 0 ? 0 : 2;
  return columns;
}

// The end of a name says most.
std::string fit_name(std::string_view name, size_t columns) {
  size_t used = most_columns(name);
  const std::string cut(used > columns ? std::min<size_t>(columns, 2) : 0, '.');
  while (!name.empty() && (cut.size() + used > columns || (name[0] & 0xC0) == 0x80)) {
    used -= most_columns(name.substr(0, 1));
    name.remove_prefix(1);
  }
  return cut + std::string(name) + std::string(columns - cut.size() - used, ' ');
}

}  // namespace

std::optional<double> Snapshot::seconds_left() const {
  if (worked_bytes == 0) return std::nullopt;
  return seconds * ratio(total_bytes - std::min(done_bytes, total_bytes), worked_bytes);
}

std::string progress_bar(const Snapshot& now, size_t columns, bool coloured) {
  constexpr size_t kNarrowestWithBar = 50;
  constexpr size_t kNarrowestWithSizes = 110;
  std::string text = figures(now, columns >= kNarrowestWithSizes) + "  ";
  std::string bar;
  if (columns >= kNarrowestWithBar) {
    const size_t cells = std::min<size_t>(columns / 4 + 1, 30);
    const auto full = std::min(
        static_cast<size_t>(static_cast<double>(cells) * ratio(now.done_bytes, now.total_bytes)),
        cells);
    bar = fmt::format("[{}{}{}{}]", coloured ? "\x1b[32m" : "", std::string(full, '#'),
                      coloured ? "\x1b[0m" : "", std::string(cells - full, '-'));
    columns -= cells + 2;
  }
  if (now.total_models > 1) text += fmt::format("{}/{} ", now.done_models, now.total_models);
  text.resize(std::min(text.size(), columns));
  return bar + text + fit_name(printable(now.model), columns - text.size());
}

std::string heartbeat(const Snapshot& now) {
  return fmt::format("progress: {}  {}/{} models  {}", figures(now, true), now.done_models,
                     now.total_models, now.model);
}

}  // namespace tbq
