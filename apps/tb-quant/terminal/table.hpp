#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tbq {

// Aligned columns of text that may have come from a file.
class Table {
 public:
  // `alignments` has '<' or '>' for each column.
  Table(std::string alignments, const std::vector<std::string>& headings);

  // With a cell for each column.
  void add(const std::vector<std::string>& row);
  // To fit `columns`, it narrows the gaps and shortens the names in the first column.
  std::string text(size_t columns = SIZE_MAX) const;

 private:
  // Calls visit(cells) for the headings, and then for each row.
  template <class Visit>
  void for_each_row(const Visit& visit) const;

  std::string alignments_;
  std::vector<size_t> widths_;
  std::string cells_;  // Each ends with a newline, which no printable text holds.
};

}  // namespace tbq
