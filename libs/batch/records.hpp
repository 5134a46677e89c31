// One small file per model, in a hidden folder of the output, from which a batch resumes.
// A record is only ever evidence: if it is missing, damaged or in doubt, the model is redone.
#pragma once

#include "jobs/conversion.hpp"

namespace tbq {

inline constexpr const char* kRecordFolderName = ".tb-quant";

class Records {
 public:
  // The references must outlive this.
  Records(const fs::path& output_folder, const ConversionOptions& options, Observer& observer);

  const fs::path& folder() const { return folder_; }
  // Notes the source's state now, before it is read. The result must not outlive this.
  std::unique_ptr<History> history_of(const Request& request) const;

 private:
  class Record;

  fs::path folder_;
  const ConversionOptions& options_;
  Observer& observer_;
  std::map<const Format*, std::string> recipes_;
  std::string host_;
  std::string boot_;
};

}  // namespace tbq
