// A piece's weights, as the views of its tensors show them.
#pragma once

#include "engine/piece_reader.hpp"
#include "model/view.hpp"

namespace tbq {

// Where the source keeps what a view shows for a chunk. Empty unless that is one run of bytes.
Extent source_extent(const Model& source, const View& view, Section section, Stretch stretch);

// Whether the tensor's weights are the source's bytes as they are.
bool is_copy(const Model& source, const View& view, const Tensor& tensor);

// Ask in the order of the steps. The result lasts until the reader's next call.
Weights read_weights(PieceReader& reader, const Model& source, const View& view, Stretch stretch,
                     Workspace& workspace);

}  // namespace tbq
