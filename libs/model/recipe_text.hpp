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

  std::string calibration;  // A path when it is asked for. Only its hash is recorded.
  std::string calibration_hash;
  std::string calibration_tokens;
  std::string seed;
  std::string max_size;

  // Why the output is not simply made again from the source, or "".
  std::string why_it_is_precious() const {
    if (method == "calibrated") return "it was calibrated, which takes long to do again";
    if (!max_size.empty()) return "its types were chosen for a size";
    if (imatrix.empty()) return "";
    return "it was made with an importance matrix, so the source alone would not give it again";
  }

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
    add(" --calibration FILE-", calibration_hash);
    add(" --calibration-tokens ", calibration_tokens);
    add(" --seed ", seed);
    add(" --max-size ", max_size);
    for (const std::string& rule : rules) add(" --rule ", '\'' + rule + '\'');
    return text.erase(0, 1);
  }
};

}  // namespace tbq
