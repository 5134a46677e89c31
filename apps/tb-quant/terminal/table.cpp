#include "terminal/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace tbq {
namespace {

// A longer cell sticks out, rather than widening every row.
constexpr size_t kWidestColumn = 72;
// Below this, names could no longer be told apart.
constexpr size_t kNarrowestName = 24;

std::string_view without_usual_parts(std::string_view name) {
  if (name.ends_with(".weight")) name.remove_suffix(std::string_view(".weight").size());
  const size_t layers = name.find("layers.");
  return name.starts_with("model.") && layers != std::string_view::npos ? name.substr(layers)
                                                                        : name;
}

// The start tells the layer, and the end the role.
std::string without_middle(std::string_view name, size_t width) {
  if (name.size() <= width) return std::string(name);
  const auto is_inside_letter = [&](size_t at) { return (name[at] & 0xC0) == 0x80; };
  size_t head = width / 2 - 1, tail = name.size() - (width - head - 2);
  while (head > 0 && is_inside_letter(head)) --head;
  while (tail < name.size() && is_inside_letter(tail)) ++tail;
  return fmt::format("{}..{}", name.substr(0, head), name.substr(tail));
}

}  // namespace

Table::Table(std::string alignments, const std::vector<std::string>& headings)
    : alignments_(std::move(alignments)), widths_(alignments_.size()) {
  add(headings);
}

void Table::add(const std::vector<std::string>& row) {
  for (size_t column = 0; column < widths_.size(); ++column) {
    const std::string cell = printable(row[column]);
    widths_[column] = std::max(widths_[column], std::min(cell.size(), kWidestColumn));
    cells_.append(cell) += '\n';
  }
}

template <class Visit>
void Table::for_each_row(const Visit& visit) const {
  std::vector<std::string_view> row(widths_.size());
  for (std::string_view left = cells_; !left.empty();) {
    for (std::string_view& cell : row) {
      cell = left.substr(0, left.find('\n'));
      left.remove_prefix(cell.size() + 1);
    }
    visit(row);
  }
}

std::string Table::text(size_t columns) const {
  std::vector<size_t> widths = widths_;
  const bool is_tight =
      std::accumulate(widths.begin(), widths.end(), 2 * widths.size() - 2) > columns;
  const size_t others = std::accumulate(widths.begin() + 1, widths.end(), widths.size() - 1);
  const size_t room = others + kNarrowestName <= columns ? columns - others : SIZE_MAX;
  const auto shown = [&](std::string_view name) {
    return is_tight ? without_middle(without_usual_parts(name), room) : std::string(name);
  };
  if (is_tight) {
    widths[0] = 0;
    for_each_row([&](const auto& row) {
      widths[0] = std::max(widths[0], std::min(shown(row[0]).size(), kWidestColumn));
    });
  }
  const char* const gap = is_tight ? " " : "  ";
  std::string text;
  for_each_row([&](const auto& row) {
    const std::string name = shown(row[0]);
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string_view cell = column == 0 ? std::string_view(name) : row[column];
      text += alignments_[column] == '<' ? fmt::format("{:<{}}{}", cell, widths[column], gap)
                                         : fmt::format("{:>{}}{}", cell, widths[column], gap);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  });
  return text;
}

}  // namespace tbq
