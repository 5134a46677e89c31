#include "engine/sources.hpp"

#include "base/stopwatch.hpp"
#include "engine/blocks.hpp"
#include "kernels/widen.hpp"

namespace tbq {
namespace {

constexpr size_t kRecentFiles = 2;
// Below this, setting up a window costs more than copying.
constexpr uint64_t kSmallestWindow = 256 * kKiB;

}  // namespace

Sources::Sources(const Model& model) : model_(model), first_(open(0)) {}

std::shared_ptr<const InputFile> Sources::open(uint32_t index) const {
  const SourceFile& source = model_.files[index];
  auto file = std::make_shared<const InputFile>(source.path);
  if (!file->stamp().same_content(source.stamp)) fail_changed(source.path);
  file->expect_streaming();
  return file;
}

std::shared_ptr<const InputFile> Sources::file(uint32_t index) const {
  if (index == 0) return first_;
  const std::lock_guard lock(mutex_);
  for (const auto& [known, file] : recent_) {
    if (known == index) return file;
  }
  if (recent_.size() == kRecentFiles) recent_.pop_front();
  return recent_.emplace_back(index, open(index)).second;
}

void Sources::read(const Extent& extent, MutableBytes into, Workspace& workspace) const {
  if (extent.size == 0) return;
  const TimedScope timed(workspace.reading);
  file(extent.file)->read(extent.offset, into);
}

void Sources::require_unchanged() const {
  for (const SourceFile& source : model_.files) {
    const std::optional<Stamp> now = stamp_of(source.path);
    if (!now || !now->same_content(source.stamp)) fail_changed(source.path);
  }
}

ExtentReader::ExtentReader(const Sources& sources, const Extent& whole, Workspace& workspace)
    : file_(sources.file(whole.file)), whole_(whole), workspace_(workspace) {
  if (!workspace.may_map || whole.size < kSmallestWindow) return;
  const TimedScope timed(workspace.reading);
  window_.emplace(*file_, whole.offset, whole.size);
  if (window_->bytes().empty()) window_.reset();
}

Bytes ExtentReader::bytes(const Extent& part, Buffer<uint8_t>& buffer) {
  if (window_) return slice(window_->bytes(), whole_, part);
  const TimedScope timed(workspace_.reading);
  const MutableBytes into = buffer.take(part.size);
  file_->read(part.offset, into);
  return into;
}

Weights ExtentReader::weights(const Extent& part, FloatType type) {
  const Bytes stored = bytes(part, workspace_.source_bytes);
  const size_t count = stored.size() / size_of(type);
  if (type == FloatType::F32 && reinterpret_cast<uintptr_t>(stored.data()) % alignof(float) == 0) {
    return {reinterpret_cast<const float*>(stored.data()), count};
  }
  const std::span<float> weights = workspace_.weights.take(count);
  widen(type, stored, weights);
  return weights;
}

void ExtentReader::confirm() const {
  if (!window_ || !window_->damaged()) return;
  if (stamp_of(file_->descriptor(), file_->path()).size < file_->size())
    fail_changed(file_->path());
  fail_system(file_->path(), "read it", EIO);
}

}  // namespace tbq
