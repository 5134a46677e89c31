// The group tasks of a dequantization. It goes by the source's chunks and checks their checksums,
// so that damage does not turn into plausible weights.
#include "base/text.hpp"
#include "jobs/fill.hpp"
#include "jobs/stored_reader.hpp"

namespace tbq {
namespace {

class DequantizeJob final : public JobWith<ChunkHashes> {
 public:
  DequantizeJob(const Sources& sources, const Plan& plan, OrderedWriter& writer)
      : sources_(sources), tensors_(plan.tensors), writer_(writer) {
    for (size_t index = 0; index < tensors_.size(); ++index) {
      const PlannedTensor& planned = tensors_[index];
      const auto traffic_of = [&](Section section, const Chunk& chunk) {
        return Schedule::Traffic{chunk.bytes(), section == Section::Header
                                                    ? planned.padding + planned.tensor.header.size
                                                    : place_of(index, section, chunk).size};
      };
      schedule.add_tensor(index, source(index), planned.tensor.parts[kValues].file, traffic_of);
    }
  }

 private:
  const Tensor& source(size_t index) const {
    return sources_.model().tensors[tensors_[index].view.slices.front().tensor];
  }

  Extent place_of(size_t index, Section section, const Chunk& chunk) const {
    return Chunks(tensors_[index].tensor, section).of(chunk.stretch).parts[kValues];
  }

  ChunkHashes result_of(Piece& piece, Workspace& workspace) const override {
    StoredReader reader(sources_, piece, workspace,
                        [this](const Step& step) -> auto& { return source(step.tensor); });
    ChunkHashes hashes;
    hashes.work_through(piece, [&](const Step& step) {
      step.for_each_chunk(source(step.tensor), [&](const Chunk& chunk) {
        const StoredChunk stored = reader.read(source(step.tensor), step.section, chunk, hashes);
        if (step.section == Section::Header) {
          write_header(tensors_[step.tensor], piece);
        } else {
          decode(step, stored, piece.output(place_of(step.tensor, step.section, chunk)), workspace);
        }
      });
    });
    reader.confirm();
    return hashes;
  }

  void decode(const Step& step, const StoredChunk& stored, MutableBytes out,
              Workspace& workspace) const {
    const Codec& codec = *source(step.tensor).codec;
    Bytes bytes = stored.parts[kValues];
    if (step.section != Section::Masks &&
        codec.encoding() != tensors_[step.tensor].tensor.encoding()) {
      const std::span<float> weights = workspace.weights.take(stored.stretch.count);
      codec.decode(stored, weights, workspace.codec);
      bytes = bytes_of(weights);
    }
    // Room in a piece has no alignment, so even floats are copied into it.
    std::ranges::copy(bytes, out.begin());
  }

  void take(const Piece& piece, const ChunkHashes& hashes) override {
    writer_.write(piece);
    hashes.fold(piece, running_, [&](size_t index, uint64_t checksum) {
      if (source(index).checksum.value_or(checksum) == checksum) return;
      fail_damaged(sources_.model().path,
                   "tensor " + in_quotes(source(index).name) + " does not match its checksum");
    });
  }

  const Sources& sources_;
  const std::vector<PlannedTensor>& tensors_;
  OrderedWriter& writer_;
  RunningHash running_;
};

}  // namespace

std::unique_ptr<Job> dequantize_job(const Sources& sources, const Plan& plan,
                                    OrderedWriter& writer) {
  return std::make_unique<DequantizeJob>(sources, plan, writer);
}

}  // namespace tbq
