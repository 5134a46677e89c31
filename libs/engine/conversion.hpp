// One model's conversion, from its plan to its published output.
#pragma once

#include "engine/events.hpp"
#include "engine/job.hpp"
#include "engine/overwrite.hpp"
#include "engine/resources.hpp"
#include "io/output_file.hpp"

namespace tbq {

// What a batch remembers of one model from run to run.
class History {
 public:
  virtual ~History() = default;

  // The totals of the last conversion, if its output is still the right one.
  virtual std::optional<Totals> current() const = 0;
  virtual Claim claim_on(const std::string& file_name) const = 0;
  virtual void record(const Plan& plan, std::span<const Stamp> stamps) = 0;
};

struct ConversionOptions {
  std::optional<Recipe> recipe;  // None to dequantize.
  bool force = false;
  Sync sync = Sync::Yes;
  Limits limits;
  // Set by a batch, which also checks the rules and clears temporary files for all its models.
  std::function<std::unique_ptr<History>(const Request&)> history_of;
};

// A conversion that has passed every check that needs no weights. Nothing is written yet.
class Conversion {
 public:
  // `history` may be null.
  Conversion(const Request& request, const ConversionOptions& options,
             std::unique_ptr<History> history);

  const Model& source() const { return container_->model(); }
  const Plan& plan() const { return plan_; }
  const std::string& replaced() const { return guard_.replaced(); }

  // Reserves the output's space.
  static std::unique_ptr<Job> start(std::unique_ptr<Conversion> conversion);

 private:
  class Running;

  OverwriteRights rights() const;

  const ConversionOptions& options_;
  std::unique_ptr<History> history_;
  std::unique_ptr<Container> container_;
  Plan plan_;
  fs::path target_;
  OverwriteGuard guard_;
};

}  // namespace tbq
