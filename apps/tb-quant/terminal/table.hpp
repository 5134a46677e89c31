#pragma once

#include <string>
#include <vector>

namespace tbq {

// Aligned columns of text that may have come from a file.
class Table {
 public:
  // `alignments` has '<' or '>' for each column.
  Table(std::string alignments, std::vector<std::string> headings);

  void add(std::vector<std::string> row);
  std::string text() const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tbq
