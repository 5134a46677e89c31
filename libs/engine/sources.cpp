#include "engine/sources.hpp"

namespace tbq {
namespace {

constexpr size_t kRecentFiles = 2;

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
  const std::scoped_lock lock(mutex_);
  for (const auto& [known, file] : recent_) {
    if (known == index) return file;
  }
  if (recent_.size() == kRecentFiles) recent_.pop_front();
  return recent_.emplace_back(index, open(index)).second;
}

Bytes Sources::read(const Extent& extent, Buffer<uint8_t>& buffer) const {
  const MutableBytes bytes = buffer.take(extent.size);
  if (!bytes.empty()) file(extent.file)->read(extent.offset, bytes);
  return bytes;
}

void Sources::require_unchanged() const {
  for (const SourceFile& source : model_.files) {
    const std::optional<Stamp> now = stamp_of(source.path);
    if (!now || !now->same_content(source.stamp)) fail_changed(source.path);
  }
}

}  // namespace tbq
