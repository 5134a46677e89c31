// One small file per model, in a hidden folder of the output, from which a batch resumes.
// A record is only ever evidence: if it is missing, damaged or in doubt, the model is redone.
#pragma once

#include "engine/conversion.hpp"

namespace tbq {

class Records {
 public:
  Records(const fs::path& output_folder, const Recipe& recipe, Sync sync);

  const fs::path& folder() const { return folder_; }
  // Notes the source's state now, before it is read. The result must not outlive this.
  std::unique_ptr<History> history_of(const Request& request) const;

 private:
  class Record;

  fs::path folder_;
  std::string tbm_recipe_;
  std::string checkpoint_recipe_;
  Sync sync_;
  std::string host_;
  std::string boot_;
};

}  // namespace tbq
