#include "jobs/conversion.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "codecs/plain.hpp"
#include "engine/parallel.hpp"
#include "formats/record.hpp"
#include "formats/signature.hpp"
#include "jobs/borrowed_importance.hpp"
#include "jobs/fill.hpp"
#include "jobs/verify.hpp"
#include "output/source_hash.hpp"
#include "plan/assign.hpp"

namespace tbq {
namespace {

// Converting into a crowded folder, one model at a time, must not take quadratic time.
constexpr size_t kEntriesSearchedForLeftovers = 512;
constexpr size_t kMostLeftOutNamed = 100;

void require_fitting_name(const fs::path& output, const fs::path& target, const Format& format) {
  if (!stamp_of(target.parent_path()).value_or(Stamp()).is_folder) {
    fail(output, "its folder does not exist", "create the folder or choose another output");
  }
  if (!format.is_folder() && !output.has_filename()) {
    fail(output, "the name ends in a slash, but a " + format.name() + " is a file",
         "give a file's name");
  }
  const std::string ending = weights_ending(output.has_filename() ? output : target);
  if (ending.empty() || ending == format.traits().extension) return;
  if (ending == ".bin" && !format.is_folder()) return;  // It promises nothing.
  fail(output,
       fmt::format("it is named like a {} file, but the output would be a {} {}", ending,
                   format.name(), format.is_folder() ? "folder" : "file"),
       "choose another name");
}

}  // namespace

std::unique_ptr<Job> Conversion::run(const std::function<void()>& announce,
                                     const Meter::Report& report) {
  open();
  options_.recipe ? assign() : assign_floats();
  if (options_.stops_once_assigned) {
    announce();
    return nullptr;
  }
  lay_out();
  if (options_.recipe && options_.recipe->max_size) {
    fit_.emplace(*source_, plan_, *options_.recipe->max_size, [this] { lay_out(); });
  }
  if (adopt_old_output()) return nullptr;
  claim_target();
  announce();
  Meter meter(cost_.work, report);
  if (plan_.loan && (fit_ || !options_.dry_run)) {
    borrowed_ = borrowed_importance(*source_, plan_, *plan_.loan);
    plan_.tensors[plan_.loan->borrower].importance = borrowed_;
  }
  if (fit_) fit_size(meter);
  if (options_.dry_run) return nullptr;
  std::unique_ptr<Job> job = fill(meter);
  job->finish = [this] { publish(); };
  return job;
}

void Conversion::open() {
  source_ = (options_.is_batch() ? open_model : open_named_model)(request_.model, options_.copy);
  // A batch names its outputs itself, so those names ask for nothing.
  format_ = options_.recipe ? &output_format(*source_, options_.is_batch() ? "" : request_.output,
                                             options_.format)
                            : source_->format;
  plan_.is_rehearsal = options_.dry_run;
}

void Conversion::assign() {
  const auto quantized = std::ranges::find_if(source_->tensors, &Tensor::holds_codes);
  if (quantized != source_->tensors.end()) {
    fail(source_->path,
         fmt::format("already quantized: tensor {} is {}", in_quotes(quantized->name),
                     quantized->codec->name()),
         "convert the floating-point original, or else dequantize this first", Cause::Inapplicable);
  }
  require_applicable(*options_.recipe, *format_, source_->path);
  if (options_.recipe->is_calibrated()) {
    calibration_.emplace(*source_, options_.recipe->calibration);
  }
  const std::unique_ptr<Policy> policy = format_->policy(*source_, *options_.recipe);
  if (source_->tensors.empty()) {
    fail_damaged(source_->path, "the index is empty: it lists no tensors");
  }
  plan_.tensors = format_->tensors_for(*source_);
  const RuleUse use = assign_codecs(plan_, *policy, *options_.recipe, format_->traits().defaults);
  if (!options_.is_batch()) use.require_complete(source_->path);
  if (calibration_) plan_calibration();
}

void Conversion::plan_calibration() {
  calibration_->narrow_down(plan_);
  plan_.source_hash = hex16(0);  // Until the output is known to be allowed.
  cost_ = calibration_->cost(plan_);
  const unsigned threads = cost_.threads_within(options_.limits, *source_);
  if (!options_.dry_run) return;
  plan_.remarks.push_back(fmt::format("would calibrate for about {} on {}, in at most {} of memory",
                                      human_duration(cost_.seconds_with(threads)),
                                      counted(threads, "thread"),
                                      human_size(cost_.memory_with(threads))));
}

void Conversion::assign_floats() {
  if (!source_->is_quantized()) {
    fail(source_->path, "the model is not quantized", "use it as it is");
  }
  for (const std::string& fault : source_->faults) plan_.notes[fault] = Severity::Warning;
  plan_.tensors = format_->tensors_for(*source_);
  for (PlannedTensor& planned : plan_.tensors) {
    const Tensor& stored = source_->tensors[planned.view.slices.front().tensor];
    planned.reason = stored.holds_codes() ? "decoded" : "not quantized";
    if (!stored.holds_codes()) continue;
    if (stored.is_opaque()) {
      fail(source_->path,
           fmt::format("tensor {} is quantized as {}, which tb-quant cannot decode",
                       in_quotes(stored.name), stored.codec->name()),
           "decode it with the tool that made it");
    }
    planned.action = Action::Decode;
    planned.tensor.store_with(float_codec(FloatType::F32));
  }
}

void Conversion::lay_out() {
  plan_.files.clear();
  format_->lay_out(*source_, plan_);
  const std::span<const std::string> names = plan_.left_out;
  if (names.empty()) return;
  plan_.notes[fmt::format("not copied, since no loader needs them: {}{}; --copy GLOB adds files",
                          fmt::join(names.first(std::min(names.size(), kMostLeftOutNamed)), ", "),
                          names.size() > kMostLeftOutNamed ? " and more" : "")] = Severity::Warning;
}

// A batch's record goes by the files' times, which a fresh copy of the same source changes. An
// output that cannot be replaced is worth a closer look.
bool Conversion::adopt_old_output() {
  if (!options_.is_batch() || options_.force || !plan_.recipe ||
      plan_.recipe->why_it_is_precious().empty()) {
    return false;
  }
  std::unique_ptr<Model> old;
  std::vector<Stamp> stamps;
  try {
    for (const PlannedFile& file : plan_.files) {
      const std::optional<Stamp> stamp = stamp_of(path_within(request_.output, file.name));
      if (!stamp) return false;
      stamps.push_back(*stamp);
    }
    old = open_model(request_.output);
    if (!is_as_planned(*old)) return false;
  } catch (const Error&) {
    return false;
  }
  if (fit_) fit_->follow(*old);
  if (options_.dry_run) return true;
  history_->record(plan_, plan_.totals(*source_), stamps, Sync::No);
  history_->make_durable();
  return true;
}

bool Conversion::is_as_planned(const Model& old) const {
  return old.format == format_ && old.recipe &&
         recipe_json(*old.recipe) == recipe_json(*plan_.recipe) && old.faults.empty() &&
         old.altered_files().empty() && format_->first_difference(old, *source_).empty() &&
         is_made_from(old, *source_, options_.limits);
}

void Conversion::claim_target() {
  target_ = resolve(request_.output);
  const auto require_other_than = [&](const auto& input, const std::string& name) {
    if (!input || !stamp_of(target_).value_or(Stamp()).same_file(input->stamp)) return;
    fail(target_, "the output is the " + name + ", which is never replaced",
         "choose another output");
  };
  if (options_.recipe) {
    require_other_than(options_.recipe->importance, "importance matrix");
    require_other_than(options_.recipe->calibration.file, "calibration file");
  }
  OverwriteRights rights = {options_.force, [this](const Model& earlier) {
                              // In a batch, the other threads have models of their own.
                              Limits limits = options_.limits;
                              if (options_.is_batch()) limits.threads = 1;
                              return is_made_from(earlier, *source_, limits);
                            }};
  if (options_.is_batch()) {
    rights.claim_on = [this](const std::string& name) { return history_->claim_on(name); };
  }
  guard_.emplace(target_, *format_, *source_, plan_, std::move(rights));
  if (!options_.is_batch()) require_fitting_name(request_.output, target_, *format_);
}

void Conversion::fit_size(Meter& meter) {
  const Limits& limits = options_.limits;
  with_threads(
      calibration_ ? cost_.threads_within(limits, *source_) : resources_for(limits).threads,
      [&] { fit_->run(calibration_ ? calibration_->measure_inputs(meter) : InputSquares()); });
}

std::unique_ptr<Job> Conversion::fill(Meter& meter) {
  if (options_.is_batch()) {
    create_folders(target_.parent_path());
  } else {
    remove_abandoned_in(target_.parent_path(), kEntriesSearchedForLeftovers);
  }
  sources_.emplace(*source_);
  writer_.emplace(target_, plan_, *sources_, options_.sync);
  if (!options_.recipe) return dequantize_job(*sources_, plan_, *writer_);
  if (calibration_) calibrate(meter);
  return quantize_job(*sources_, plan_, *writer_, spool_ ? &*spool_ : nullptr);
}

void Conversion::calibrate(Meter& meter) {
  spool_.emplace(target_, plan_, source_->access());
  with_threads(cost_.threads_within(options_.limits, *source_), [&] {
    meter.begin({"reading the weights"});
    plan_.source_hash = hash_of_weights(*source_);
    calibration_->run(plan_, *spool_, meter);
  });
  meter.begin({});
  lay_out();  // No size changes.
}

void Conversion::publish() {
  writer_->finish();
  sources_->require_unchanged();
  guard_->check_again();
  throw_if_cancelled();
  const std::vector<Stamp> stamps = writer_->commit();
  if (options_.is_batch()) history_->record(plan_, plan_.totals(*source_), stamps, options_.sync);
}

}  // namespace tbq
