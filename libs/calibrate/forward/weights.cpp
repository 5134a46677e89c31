#include "calibrate/forward/weights.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "calibrate/matrix.hpp"
#include "formats/format.hpp"
#include "kernels/neural.hpp"
#include "kernels/widen.hpp"
#include "model/chunks.hpp"

namespace tbq {

WeightReader::WeightReader(const Model& source) : source_(source), files_(source) {
  for (const Tensor& tensor : source.tensors) views_.push_back(View::of(views_.size(), tensor));
}

WeightReader::WeightReader(const Model& conversion, const Model& source)
    : source_(source), files_(conversion), views_(source.tensors.size()) {
  const std::vector<View> forward = views_of_source(conversion, source);
  for (size_t index = 0; index < forward.size(); ++index) {
    if (forward[index].slices.empty()) continue;
    View& back = views_[forward[index].slices.front().tensor] = forward[index];
    back.slices = {{index}};
    std::swap(back.shuffle.piles, back.shuffle.height);
  }
}

void WeightReader::stand_in(size_t absent, size_t other) {
  if (views_[absent].slices.empty()) views_[absent] = views_[other];
}

const View& WeightReader::view_of(size_t tensor) const {
  if (!views_[tensor].slices.empty()) return views_[tensor];
  fail(files_.model().path,
       "it lacks the source's tensor " + in_quotes(source_.tensors[tensor].name),
       "give --model the checkpoint that it was converted from");
}

void WeightReader::read_stored(const Tensor& tensor, Stretch stretch, std::span<float> out) const {
  thread_local PerPart<Buffer<uint8_t>> buffers;
  thread_local Buffer<float> decoded;
  thread_local Scratch scratch;
  const Chunks chunks(tensor, Section::Payload);
  const uint64_t size = tensor.codec->chunk_weights(tensor.dimensions());
  for (uint64_t at = stretch.first; at < stretch.end();) {
    const uint64_t count = std::min(size - at % size, stretch.end() - at);
    const Chunk chunk = tensor.codec->is_float() ? chunks.of({at, count}) : chunks.at(at / size);
    StoredChunk stored = {tensor.dimensions(), chunk.stretch};
    const Chunk wider = chunks.with_context(chunk);
    for (size_t part = 0; part < kParts; ++part) {
      stored.parts[part] =
          files_.read((part == kValues ? chunk : wider).parts[part], buffers[part]);
    }
    const std::span<float> weights = decoded.take(chunk.stretch.count);
    tensor.codec->decode(stored, weights, scratch);
    std::copy_n(&weights[at - chunk.stretch.first], count, &out[at - stretch.first]);
    at += count;
  }
}

void WeightReader::read(size_t tensor, uint64_t first, std::span<float> out) const {
  const View& view = view_of(tensor);
  view.for_each_run({first, out.size()}, [&](uint64_t at, size_t index, Stretch run) {
    read_stored(files_.model().tensors[index], run, out.subspan(at, run.count));
  });
  if (view.change != View::Change::AddOne) return;
  for (float& weight : out) weight -= 1;
}

void WeightReader::read_rows(size_t tensor, uint64_t first_row, MatrixView out) const {
  const Tensor& stored = files_.model().tensors[view_of(tensor).slices.front().tensor];
  const Stretch stretch = {first_row * out.columns, out.rows * out.columns};
  if (out.stride == out.columns && views_[tensor].is_plain() && stored.codec->is_float() &&
      stored.encoding().float_type == out.type) {
    const Extent extent = Chunks(stored, Section::Payload).of(stretch).parts[kValues];
    return files_.file(extent.file)->read(extent.offset, {out.data, extent.size});
  }
  thread_local Buffer<float> buffer;
  const size_t step = ceil_div(2 * kChunkWeights, out.columns);
  for (size_t row = 0; row < out.rows; row += step) {
    const std::span<float> weights = buffer.take(std::min(step, out.rows - row) * out.columns);
    read(tensor, stretch.first + row * out.columns, weights);
    for (size_t at = 0; at < weights.size(); at += out.columns) {
      put_row(out, row + at / out.columns, weights.subspan(at, out.columns));
    }
  }
}

void WeightReader::require_within(size_t tensor, Weights weights, float limit) const {
  if (range_of(weights).within(limit)) return;
  const Tensor& bad = source_.tensors[tensor];
  fail(source_.files[bad.parts[kValues].file].path,
       fmt::format("tensor {} holds NaN, infinity or a weight beyond {}", in_quotes(bad.name),
                   limit),
       "repair the weights");
}

}  // namespace tbq
