#include "engine/view_reader.hpp"

#include <cmath>

#include "kernels/widen.hpp"

namespace tbq {
namespace {

// Shorter runs cost more in system calls than the weights between them do in copying.
constexpr uint64_t kShortestRunReadAlone = 1024;

void gather(PieceReader& reader, const Model& source, const View& view, Stretch stretch,
            std::span<float> weights, Buffer<uint8_t>& buffer) {
  const auto extent_of = [&](size_t index, Stretch run) {
    return Chunks(source.tensors[index], Section::Payload).of(run).parts[kValues];
  };
  Extent held;
  MutableBytes bytes;
  const auto hold = [&](const Extent& extent) {
    held = extent;
    reader.read(held, bytes = buffer.take(held.size));
  };
  if (view.shuffle.moves() && view.shuffle.card < kShortestRunReadAlone) {
    uint64_t first = UINT64_MAX;
    uint64_t end = 0;
    view.for_each_run(stretch, [&](uint64_t /*at*/, size_t /*index*/, Stretch run) {
      first = std::min(first, run.first);
      end = std::max(end, run.end());
    });
    hold(extent_of(view.slices.front().tensor, {first, end - first}));
  }
  view.for_each_run(stretch, [&](uint64_t at, size_t index, Stretch run) {
    const Extent extent = extent_of(index, run);
    if (!held.contains(extent)) hold(extent);
    widen(source.tensors[index].encoding().float_type, slice(bytes, held, extent),
          weights.subspan(at, run.count));
  });
}

}  // namespace

Extent source_extent(const Model& source, const View& view, Section section, Stretch stretch) {
  if (section == Section::Header || !view.is_plain()) return {};
  const View::Slice& slice = view.slices.front();
  return Chunks(source.tensors[slice.tensor], section)
      .of({slice.first + stretch.first, stretch.count})
      .parts[kValues];
}

bool is_copy(const Model& source, const View& view, const Tensor& tensor) {
  return view.is_plain() &&
         source.tensors[view.slices.front().tensor].encoding() == tensor.encoding();
}

Weights read_weights(PieceReader& reader, const Model& source, const View& view, Stretch stretch,
                     Workspace& workspace) {
  if (view.slices.empty()) return std::span(view.constants).subspan(stretch.first, stretch.count);
  const std::span<float> weights = workspace.weights.take(stretch.count);
  if (view.is_plain()) {
    const FloatType type = source.tensors[view.slices.front().tensor].encoding().float_type;
    const Bytes stored = reader.bytes(source_extent(source, view, Section::Payload, stretch),
                                      workspace.source_bytes);
    if (type == FloatType::F32 &&
        reinterpret_cast<uintptr_t>(stored.data()) % alignof(float) == 0) {
      return {reinterpret_cast<const float*>(stored.data()), stretch.count};
    }
    widen(type, stored, weights);
    return weights;
  }
  gather(reader, source, view, stretch, weights, workspace.source_bytes);
  if (view.change == View::Change::None) return weights;
  for (float& weight : weights) {
    // In double, so that every C library rounds to the same float.
    weight = view.change == View::Change::AddOne ? weight + 1
                                                 : static_cast<float>(-std::exp(double{weight}));
  }
  return weights;
}

}  // namespace tbq
