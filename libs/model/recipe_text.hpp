#pragma once

#include <string>
#include <vector>

namespace tbq {

// How a model was made or is to be made, spelled as on the command line.
struct RecipeText {
  std::string dtype;
  std::string scheme;
  std::string group_size;
  std::string method;
  std::vector<std::string> rules;
  bool pure = false;
  std::string imatrix;  // A path when it is asked for, and the file's name once it is recorded.
  std::string imatrix_hash;

  // Whether the source and these words are not enough to make the output again.
  bool needs_more_than_the_source() const { return !imatrix.empty(); }

  std::string flags() const {
    std::string text;
    const auto add = [&](const char* flag, const std::string& value) {
      if (!value.empty()) text.append(flag).append(value);
    };
    add(" --dtype ", dtype);
    add(" --scheme ", scheme);
    add(" --group-size ", group_size);
    add(" --method ", method);
    if (pure) text += " --pure";
    add(" --imatrix ", imatrix);
    for (const std::string& rule : rules) add(" --rule ", '\'' + rule + '\'');
    return text.erase(0, 1);
  }
};

}  // namespace tbq
