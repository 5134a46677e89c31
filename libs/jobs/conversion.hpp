// One model's way from its source to its published output.
#pragma once

#include "calibrate/calibration.hpp"
#include "engine/job.hpp"
#include "engine/resources.hpp"
#include "jobs/events.hpp"
#include "jobs/size_fit.hpp"
#include "output/ordered_writer.hpp"
#include "output/overwrite.hpp"

namespace tbq {

// What a batch remembers of one model from run to run.
class History {
 public:
  virtual ~History() = default;

  // The totals of the last conversion, if its output is still the right one.
  virtual std::optional<Totals> current() const = 0;
  // Syncs that output, if this run promises so and the last did not.
  virtual void make_durable() = 0;
  virtual Claim claim_on(const std::string& file_name) const = 0;
  virtual void record(const Plan& plan, const Totals& totals, std::span<const Stamp> stamps,
                      Sync synced) = 0;
};

struct ConversionOptions {
  std::optional<Recipe> recipe;    // None to dequantize.
  const Format* format = nullptr;  // The outputs', if it is asked for.
  bool force = false;
  Sync sync = Sync::Yes;
  Limits limits;
  std::vector<std::string> copy;  // Globs.
  bool dry_run = false;
  bool skips_unsupported = false;    // In a batch.
  bool stops_once_assigned = false;  // For a dry run that only asks whether a model is work.
  // Set by a batch, which also checks the rules and clears temporary files for all its models.
  std::function<std::unique_ptr<History>(const Request&)> history_of;

  bool is_batch() const { return history_of != nullptr; }
  // In a batch, where an output's name asks for nothing.
  const Format* format_for(const Format* source) const {
    return format != nullptr ? format : source;
  }
};

// Destroying a conversion undoes all that it has not published.
class Conversion {
 public:
  // `history` is null outside a batch. The references must outlive this.
  Conversion(const Request& request, const ConversionOptions& options, History* history)
      : request_(request), options_(options), history_(history) {}

  // Returns the work that is left for the flow graph; null in a dry run, or if the output is there
  // already. Otherwise `announce` is called once the output is allowed, before any long work.
  std::unique_ptr<Job> run(const std::function<void()>& announce, const Meter::Report& report);

  const Model& source() const { return *source_; }
  const Plan& plan() const { return plan_; }
  const std::string& replaced() const { return guard_->replaced(); }

 private:
  void open();
  void assign();
  void assign_floats();
  void plan_calibration();
  void lay_out();
  bool adopt_old_output();
  bool is_as_planned(const Model& old) const;
  void claim_target();
  void fit_size(Meter& meter);
  std::unique_ptr<Job> fill(Meter& meter);
  void calibrate(Meter& meter);
  void publish();

  const Request& request_;
  const ConversionOptions& options_;
  History* history_;
  std::unique_ptr<Model> source_;
  const Format* format_ = nullptr;  // The output's.
  Plan plan_;
  std::vector<float> borrowed_;  // The importance of the plan's loan.
  std::optional<SizeFit> fit_;
  fs::path target_;
  std::optional<OverwriteGuard> guard_;
  std::optional<Sources> sources_;
  std::optional<OrderedWriter> writer_;
  std::optional<Calibration> calibration_;
  Cost cost_;  // Of the calibration.
  std::optional<Spool> spool_;
};

}  // namespace tbq
