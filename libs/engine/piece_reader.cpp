#include "engine/piece_reader.hpp"

#include "base/stopwatch.hpp"

namespace tbq {
namespace {

// Below this, setting up a window costs more than copying.
constexpr uint64_t kSmallestWindow = 256 * kKiB;
// A window passes over headers and padding, but not over other tensors.
constexpr uint64_t kWidestGap = 16 * kKiB;

}  // namespace

PieceReader::PieceReader(const Sources& sources, const Piece& piece, Workspace& workspace,
                         ExtentOf extent_of)
    : sources_(sources),
      steps_ahead_(piece.steps),
      workspace_(workspace),
      extent_of_(std::move(extent_of)) {}

const InputFile& PieceReader::file(uint32_t index) {
  if (!file_ || index != file_index_) file_ = sources_.file(index);
  file_index_ = index;
  return *file_;
}

void PieceReader::close_window() {
  if (!window_) return;
  const Stopwatch watch;
  window_.reset();
  const double seconds = watch.seconds();
  workspace_.reading += seconds;
  workspace_.map_choice.note_window(stretch_.size, mapping_seconds_, seconds);
}

Extent PieceReader::next_stretch() {
  if (steps_ahead_.empty()) throw std::logic_error("a step read outside its extent");
  Extent stretch;
  for (; !steps_ahead_.empty(); steps_ahead_ = steps_ahead_.subspan(1)) {
    const Step& step = steps_ahead_.front();
    const Extent next = step.has_chunks() ? extent_of_(step) : Extent();
    if (next.size == 0) continue;
    if (stretch.size == 0) {
      stretch = next;
    } else if (next.file == stretch.file && next.offset >= stretch.end() &&
               next.offset - stretch.end() <= kWidestGap &&
               next.end() - stretch.offset <= kPieceInput) {
      stretch.size = next.end() - stretch.offset;
    } else {
      break;
    }
  }
  return stretch;
}

Bytes PieceReader::mapped(const Extent& part) {
  if (!workspace_.may_map || part.size == 0) return {};
  if (!stretch_.contains(part)) {
    confirm();
    close_window();
    const TimedScope timed(workspace_.reading);
    while (!stretch_.contains(part)) stretch_ = next_stretch();
    if (stretch_.size < kSmallestWindow || !workspace_.map_choice.take_turn()) return {};
    const Stopwatch watch;
    window_.emplace(file(stretch_.file), stretch_.offset, stretch_.size);
    mapping_seconds_ = watch.seconds();
    if (window_->bytes().empty()) window_.reset();
  }
  return window_ ? slice(window_->bytes(), stretch_, part) : Bytes();
}

void PieceReader::read(const Extent& part, MutableBytes into) {
  if (part.size == 0) return;
  const TimedScope timed(workspace_.reading);
  file(part.file).read(part.offset, into);
}

Bytes PieceReader::bytes(const Extent& part, Buffer<uint8_t>& buffer) {
  if (const Bytes found = mapped(part); !found.empty()) return found;
  const MutableBytes into = buffer.take(part.size);
  read(part, into);
  return into;
}

void PieceReader::copy(const Extent& part, MutableBytes into) {
  // A window saves no copy here, so a large part is not worth a new one.
  const bool worth_a_window = part.size < kSmallestWindow || stretch_.contains(part);
  const Bytes found = worth_a_window ? mapped(part) : Bytes();
  if (found.empty()) return read(part, into);
  std::ranges::copy(found, into.begin());
}

void PieceReader::confirm() const {
  if (!window_ || !window_->damaged()) return;
  const auto file = sources_.file(stretch_.file);
  if (stamp_of(file->descriptor(), file->path()).size < file->size()) fail_changed(file->path());
  fail_system(file->path(), "read it", EIO);
}

}  // namespace tbq
