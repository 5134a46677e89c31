#include "jobs/verify.hpp"

#include "base/cancel.hpp"
#include "engine/parallel.hpp"
#include "engine/view_reader.hpp"
#include "formats/format.hpp"
#include "jobs/stored_reader.hpp"
#include "output/source_hash.hpp"

namespace tbq {
namespace {

struct Compared {
  ChunkHashes hashes;
  std::vector<std::pair<size_t, TensorCheck>> steps;
};

class VerifyJob final : public JobWith<Compared> {
 public:
  VerifyJob(const Model& model, const Model* source, std::vector<TensorCheck>& checks)
      : files_(model), checks_(checks) {
    if (source != nullptr) {
      views_ = views_of_source(model, *source);
      source_files_.emplace(*source);
    }
    for (size_t index = 0; index < model.tensors.size(); ++index) {
      if (source == nullptr && !tensor(index).checksum) continue;
      schedule.add_tensor(index, tensor(index), 0, [&](Section section, const Chunk& chunk) {
        return Schedule::Traffic{chunk.bytes() + compared_with(index, section, chunk).size};
      });
    }
    finish = [this] {
      throw_if_cancelled();
      files_.require_unchanged();
      if (source_files_) source_files_->require_unchanged();
    };
  }

 private:
  const Tensor& tensor(size_t index) const { return files_.model().tensors[index]; }

  Extent compared_with(size_t index, Section section, const Chunk& chunk) const {
    if (!source_files_) return {};
    return source_extent(source_files_->model(), views_[index], section, chunk.stretch);
  }

  Compared result_of(Piece& piece, Workspace& workspace) const override {
    StoredReader reader(files_, piece, workspace,
                        [this](const Step& step) -> auto& { return tensor(step.tensor); });
    std::optional<PieceReader> source;
    if (source_files_) {
      source.emplace(*source_files_, piece, workspace, [this](const Step& step) {
        return compared_with(step.tensor, step.section, step.whole(tensor(step.tensor)));
      });
    }
    Compared result;
    result.hashes.work_through(piece, [&](const Step& step) {
      TensorCheck& check = result.steps.emplace_back(step.tensor, TensorCheck()).second;
      step.for_each_chunk(tensor(step.tensor), [&](const Chunk& chunk) {
        const StoredChunk stored =
            reader.read(tensor(step.tensor), step.section, chunk, result.hashes);
        if (source && step.section != Section::Header) {
          compare(step, stored, *source, workspace, check);
        }
      });
    });
    if (source) source->confirm();
    reader.confirm();
    return result;
  }

  void compare(const Step& step, const StoredChunk& stored, PieceReader& reader,
               Workspace& workspace, TensorCheck& check) const {
    const Model& source = source_files_->model();
    const Tensor& ours = tensor(step.tensor);
    const View& view = views_[step.tensor];
    if (step.section == Section::Masks || is_copy(source, view, ours)) {
      const Bytes expected = reader.bytes(source_extent(source, view, step.section, stored.stretch),
                                          workspace.source_bytes);
      (step.section == Section::Masks ? check.masks_differ : check.values_differ) |=
          !std::ranges::equal(stored.parts[kValues], expected);
      return;
    }
    Deviation deviation =
        ours.codec->compare(stored, read_weights(reader, source, view, stored.stretch, workspace),
                            {files_.model().recipe.has_value(), ours.method}, workspace.codec);
    // Calibration moves weights on purpose, so the source's hash is checked instead.
    if (ours.method == Method::Calibrated && !files_.model().source_hash.empty()) {
      deviation.foreign_code = deviation.lost_zero = false;
    }
    if (ours.codec->is_float() && deviation.foreign_code) {
      check.values_differ = true;
    } else {
      check.deviation += deviation;
    }
  }

  void take(const Piece& piece, const Compared& result) override {
    for (const auto& [index, found] : result.steps) {
      checks_[index].deviation += found.deviation;
      checks_[index].values_differ |= found.values_differ;
      checks_[index].masks_differ |= found.masks_differ;
    }
    result.hashes.fold(piece, running_, [&](size_t index, uint64_t checksum) {
      checks_[index].bad_checksum = tensor(index).checksum.value_or(checksum) != checksum;
    });
  }

  Sources files_;
  std::optional<Sources> source_files_;
  std::vector<View> views_;
  RunningHash running_;
  std::vector<TensorCheck>& checks_;
};

class SingleJob final : public Workload {
 public:
  SingleJob(std::unique_ptr<Job> job, uint64_t bytes, Observer& observer)
      : job_(std::move(job)), progress_(bytes), observer_(observer) {}

  void rethrow_failure() const {
    if (error_) std::rethrow_exception(error_);
    if (job_) throw Cancelled();
  }

  size_t size() const override { return 1; }
  std::unique_ptr<Job> open(size_t /*index*/) override { return std::move(job_); }
  void advance(size_t /*index*/, double share_done) override {
    progress_.reach(share_done, observer_);
  }
  void close(size_t /*index*/, const std::exception_ptr& error) override { error_ = error; }

 private:
  std::unique_ptr<Job> job_;
  ByteProgress progress_;
  Observer& observer_;
  std::exception_ptr error_;
};

}  // namespace

std::string TensorCheck::problem() const {
  if (bad_checksum) return "it does not match its checksum";
  if (masks_differ) return "its masks differ from the source's";
  if (values_differ) return "it is not quantized, and holds other weights than the source's";
  if (deviation.foreign_code) return "it was made from other weights than the source's";
  return deviation.lost_zero ? "a zero of the source does not decode to zero" : "";
}

Verification verify(const Model& model, const Model* source, const Limits& limits,
                    Observer& observer) {
  Verification result;
  result.tensors.resize(model.tensors.size());
  const uint64_t bytes = (source != nullptr ? *source : model).size();
  SingleJob workload(std::make_unique<VerifyJob>(model, source, result.tensors), bytes, observer);
  observer.started({model.path, model.path}, bytes);
  result.times = run_pipeline(workload, resources_for(limits));
  workload.rethrow_failure();
  if (source == nullptr || model.source_hash.empty()) return result;
  with_threads(resources_for(limits).threads,
               [&] { result.has_other_source = hash_of_weights(*source) != model.source_hash; });
  return result;
}

bool is_made_from(const Model& model, const Model& source, const Limits& limits) {
  Observer quiet;
  try {
    const Verification found = verify(model, &source, limits, quiet);
    return !found.has_other_source &&
           std::ranges::all_of(found.tensors,
                               [](const TensorCheck& check) { return check.problem().empty(); });
  } catch (const Error& error) {
    if (error.cause() == Cause::System) throw;
    return false;
  }
}

}  // namespace tbq
