#include "terminal/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tbq {
namespace {

// A longer cell sticks out, rather than widening every row.
constexpr size_t kWidestColumn = 72;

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

std::string Table::text() const {
  std::string text;
  for (std::string_view left = cells_; !left.empty();) {
    for (size_t column = 0; column < widths_.size(); ++column) {
      const std::string_view cell = left.substr(0, left.find('\n'));
      left.remove_prefix(cell.size() + 1);
      text += alignments_[column] == '<' ? fmt::format("{:<{}}  ", cell, widths_[column])
                                         : fmt::format("{:>{}}  ", cell, widths_[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace tbq
