// Every model under a folder, into a mirrored tree. See docs/batch.md.
#pragma once

#include "batch/records.hpp"
#include "batch/share.hpp"

namespace tbq {

class Batch {
 public:
  // Finds the models and checks the whole plan, whichever share this is. Writes nothing.
  Batch(const fs::path& source, const fs::path& output, Share share,
        std::span<const std::string> excluded, ConversionOptions options, Observer& observer);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  // To be given to run_conversions().
  std::span<const Request> requests() const { return requests_; }
  const ConversionOptions& options() const { return options_; }

  // Finds out which of the largest models need no work, so that progress can leave them out.
  void look_ahead();
  // Creates the output folder, and clears it of dead runs' temporary files.
  void prepare_output() const;

 private:
  fs::path output_;
  ConversionOptions options_;
  Records records_;
  std::vector<Request> requests_;
};

}  // namespace tbq
