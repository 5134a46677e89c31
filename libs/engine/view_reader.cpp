#include "engine/view_reader.hpp"

#include "kernels/widen.hpp"

namespace tbq {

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
  view.for_each_run(stretch, [&](uint64_t at, size_t index, Stretch run) {
    const Tensor& tensor = source.tensors[index];
    const Extent extent = Chunks(tensor, Section::Payload).of(run).parts[kValues];
    const MutableBytes stored = workspace.source_bytes.take(extent.size);
    reader.read(extent, stored);
    widen(tensor.encoding().float_type, stored, weights.subspan(at, run.count));
  });
  if (view.addend != 0) {
    for (float& weight : weights) weight += view.addend;
  }
  return weights;
}

}  // namespace tbq
