#include "engine/piece.hpp"

#include <algorithm>
#include <stdexcept>

namespace tbq {

MutableBytes Piece::output(const Extent& where) {
  if (where.size == 0) return {};
  const MutableBytes all = buffer_.take(std::max(most_output, kPieceOutput));
  if (where.size > all.size() - used_) throw std::logic_error("a piece outgrew its schedule");
  const MutableBytes room = all.subspan(used_, where.size);
  used_ += where.size;
  if (!writes.empty() && writes.back().offset + writes.back().bytes.size() == where.offset) {
    MutableBytes& joined = writes.back().bytes;
    joined = {joined.data(), joined.size() + room.size()};
  } else {
    writes.push_back({where.offset, room});
  }
  return room;
}

void Piece::clear() {
  steps.clear();
  writes.clear();
  result.reset();
  error = nullptr;
  cost = most_output = used_ = 0;
}

}  // namespace tbq
