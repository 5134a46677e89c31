#pragma once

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
  std::string text() const;

 private:
  std::string alignments_;
  std::vector<size_t> widths_;
  std::string cells_;  // Each ends with a newline, which no printable text holds.
};

}  // namespace tbq
