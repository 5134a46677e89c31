// The group tasks of a quantization: read through the view, encode, hash.
#include <fmt/format.h>

#include <unordered_map>

#include "base/text.hpp"
#include "engine/view_reader.hpp"
#include "jobs/fill.hpp"
#include "output/checksums.hpp"

namespace tbq {
namespace {

// Surveyed tensors are read more than once. Passing over about this many weights at a time keeps
// barriers rare, and the second reading in the page cache.
constexpr uint64_t kWeightsPerWave = uint64_t{16} << 20;

struct Encoded {
  ChunkHashes hashes;
  std::vector<std::function<void()>> findings;  // Of surveys.
};

class QuantizeJob final : public JobWith<Encoded> {
 public:
  QuantizeJob(const Sources& sources, const Plan& plan, OrderedWriter& writer, const Spool* spool)
      : sources_(sources),
        source_(sources.model()),
        tensors_(plan.tensors),
        writer_(writer),
        spool_(spool) {
    for (size_t begin = 0, end = 0; begin < tensors_.size(); begin = end) {
      size_t ties_end = 0;
      for (uint64_t weights = 0;
           end < ties_end || (end < tensors_.size() && weights < kWeightsPerWave); ++end) {
        const Tensor& tensor = tensors_[end].tensor;
        weights += tensor.count;
        const size_t owner = tensors_[end].tie.value_or(end);
        ties_end = std::max(ties_end, owner + 1);
        if (auto survey = tensor.codec->survey(tensor.dimensions(), method_of(tensor))) {
          surveys_.emplace(owner, std::move(survey));
        }
      }
      for (unsigned pass = 0; schedule_pass(pass, begin, end); ++pass) schedule.add_barrier();
      for (size_t index = begin; index < end; ++index) {
        schedule.add_tensor(index, tensors_[index].tensor, file_of(index), traffic_of(index));
      }
    }
  }

 private:
  // What one piece is worked on with.
  struct Task {
    Piece& piece;
    Workspace& workspace;
    PieceReader reader;
    Encoded result;
  };

  static Method method_of(const Tensor& tensor) { return tensor.method.value_or(Method::MinMax); }
  uint32_t file_of(size_t index) const { return tensors_[index].tensor.parts[kValues].file; }

  Survey* survey_of(size_t index) const {
    const auto found = surveys_.find(tensors_[index].tie.value_or(index));
    return found == surveys_.end() ? nullptr : found->second.get();
  }

  Schedule::TrafficOf traffic_of(size_t index) const {
    return [this, &planned = tensors_[index]](Section section, const Chunk& chunk) {
      if (section == Section::Header) return Schedule::Traffic{0, chunk.bytes() + planned.padding};
      const uint64_t input = source_extent(source_, planned.view, section, chunk.stretch).size;
      return Schedule::Traffic{input > 0 ? input : chunk.stretch.count * 2, chunk.bytes()};
    };
  }

  // Returns whether any tensor has this pass.
  bool schedule_pass(unsigned pass, size_t begin, size_t end) {
    bool any = false;
    for (size_t index = begin; index < end; ++index) {
      if (survey_of(index) == nullptr || survey_of(index)->passes() <= pass) continue;
      schedule.add({index, Section::Payload, pass}, tensors_[index].tensor, file_of(index),
                   traffic_of(index));
      any = true;
    }
    return any;
  }

  Extent input_of(const Step& step) const {
    const PlannedTensor& planned = tensors_[step.tensor];
    return source_extent(source_, planned.view, step.section, step.whole(planned.tensor).stretch);
  }

  Encoded result_of(Piece& piece, Workspace& workspace) const override {
    Task task = {piece, workspace, {sources_, piece, workspace, [this](const Step& step) {
                                      return input_of(step);
                                    }}};
    task.result.hashes.work_through(piece, [&](const Step& step) {
      const PlannedTensor& planned = tensors_[step.tensor];
      if (step.section == Section::Header) {
        const MutableBytes header = write_header(planned, piece);
        if (const Survey* survey = survey_of(step.tensor)) {
          std::ranges::copy(survey->header(), header.begin());
        }
        task.result.hashes.add(header);
      } else if (step.section == Section::Masks || is_copy(source_, planned.view, planned.tensor)) {
        copy(step, task);
      } else if (step.survey_pass) {
        survey(step, task);
      } else {
        encode(step, task);
      }
    });
    task.reader.confirm();
    return std::move(task.result);
  }

  void take(const Piece& piece, const Encoded& result) override {
    writer_.write(piece);
    for (const auto& take_in : result.findings) take_in();
    result.hashes.fold(piece, running_, [&](size_t tensor, uint64_t sum) {
      writer_.set_checksum(tensor, sum);
      if (const auto done = surveys_.find(tensor); done != surveys_.end()) done->second.reset();
    });
  }

  void copy(const Step& step, Task& task) const {
    const Tensor& tensor = tensors_[step.tensor].tensor;
    const Extent all = step.whole(tensor).parts[kValues];
    const MutableBytes out = task.piece.output(all);
    task.reader.copy(input_of(step), out);
    step.for_each_chunk(tensor, [&](const Chunk& chunk) {
      task.result.hashes.add(slice(out, all, chunk.parts[kValues]));
    });
  }

  PlainChunk read(const PlannedTensor& planned, const Chunk& chunk, Task& task) const {
    return {planned.tensor.dimensions(), chunk.stretch.first,
            read_weights(task.reader, source_, planned.view, chunk.stretch, task.workspace),
            planned.importance};
  }

  void survey(const Step& step, Task& task) const {
    const PlannedTensor& planned = tensors_[step.tensor];
    step.for_each_chunk(planned.tensor, [&](const Chunk& chunk) {
      const PlainChunk plain = read(planned, chunk, task);
      auto finding =
          survey_of(step.tensor)->measure(*step.survey_pass, plain, method_of(planned.tensor));
      if (!finding) fail_weight(planned, plain);
      task.result.findings.push_back(std::move(finding));
    });
  }

  void encode(const Step& step, Task& task) const {
    const PlannedTensor& planned = tensors_[step.tensor];
    const Tensor& tensor = planned.tensor;
    const Survey* const surveyed = survey_of(step.tensor);
    const Chunk all = step.whole(tensor);
    PerPart<MutableBytes> room;
    for (size_t part = 0; part < kParts; ++part) room[part] = task.piece.output(all.parts[part]);
    step.for_each_chunk(tensor, [&](const Chunk& chunk) {
      PerPart<MutableBytes> out;
      for (size_t part = 0; part < kParts; ++part) {
        out[part] = slice(room[part], all.parts[part], chunk.parts[part]);
      }
      if (tensor.method == Method::Calibrated) {
        spool_->read(step.tensor, chunk, out);
      } else if (const PlainChunk plain = read(planned, chunk, task); surveyed != nullptr) {
        surveyed->encode(plain, method_of(tensor), out, task.workspace.codec);
      } else if (!tensor.codec->encode(plain, method_of(tensor), out, task.workspace.codec)) {
        fail_weight(planned, plain);
      }
      for (const Bytes part : out) task.result.hashes.add(part);
    });
  }

  [[noreturn]] void fail_weight(const PlannedTensor& planned, const PlainChunk& chunk) const {
    const float limit = planned.tensor.codec->largest_weight();
    const auto bad = std::ranges::find_if(
        chunk.weights, [=](float weight) { return !(std::abs(weight) <= limit); });
    if (bad == chunk.weights.end()) fail_changed(source_.path);
    const Tensor* tensor = nullptr;
    uint64_t element = 0;
    planned.view.for_each_run({chunk.first + static_cast<uint64_t>(bad - chunk.weights.begin()), 1},
                              [&](uint64_t, size_t index, Stretch run) {
                                tensor = &source_.tensors[index];
                                element = run.first;
                              });
    std::string value = fmt::format("{}, beyond the limit of {},", *bad, limit);
    if (std::isnan(*bad)) value = "NaN";
    if (std::isinf(*bad)) {
      value =
          tensor->encoding().float_type == FloatType::F64 ? "what is infinity in FP32" : "infinity";
    }
    fail(source_.files[tensor->parts[kValues].file].path,
         fmt::format("tensor {} holds {} at element {}", in_quotes(tensor->name), value, element),
         "repair the weights, or leave the tensor as it is with --rule 'NAME=keep'");
  }

  const Sources& sources_;
  const Model& source_;
  const std::vector<PlannedTensor>& tensors_;
  OrderedWriter& writer_;
  const Spool* spool_;
  std::unordered_map<size_t, std::unique_ptr<Survey>> surveys_;
  RunningHash running_;
};

}  // namespace

std::unique_ptr<Job> quantize_job(const Sources& sources, const Plan& plan, OrderedWriter& writer,
                                  const Spool* spool) {
  return std::make_unique<QuantizeJob>(sources, plan, writer, spool);
}

}  // namespace tbq
