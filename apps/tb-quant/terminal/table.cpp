#include "terminal/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tbq {
namespace {

// A longer cell sticks out, rather than widening every row.
constexpr size_t kWidestColumn = 72;

}  // namespace

Table::Table(std::string alignments, std::vector<std::string> headings)
    : alignments_(std::move(alignments)) {
  add(std::move(headings));
}

void Table::add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], std::min(row[column].size(), kWidestColumn));
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column) {
      text += alignments_[column] == '<' ? fmt::format("{:<{}}  ", row[column], widths[column])
                                         : fmt::format("{:>{}}  ", row[column], widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace tbq
