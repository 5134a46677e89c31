#include "output/spool.hpp"

namespace tbq {

Spool::Spool(const fs::path& target, const Plan& plan, const Access& access)
    : plan_(plan), offsets_(plan.tensors.size()), file_(target, Sync::No, access) {
  uint64_t size = 0;
  for (size_t index = 0; index < offsets_.size(); ++index) {
    const Tensor& tensor = plan.tensors[index].tensor;
    for (size_t part = 0; part < kParts && tensor.method == Method::Calibrated; ++part) {
      offsets_[index][part] = std::exchange(size, size + tensor.parts[part].size);
    }
  }
  file_.file().reserve(size);
}

uint64_t Spool::offset_of(size_t tensor, const Chunk& chunk, size_t part) const {
  return offsets_[tensor][part] + chunk.parts[part].offset -
         plan_.tensors[tensor].tensor.parts[part].offset;
}

void Spool::write(size_t tensor, const Chunk& chunk, const PerPart<MutableBytes>& parts) {
  const std::scoped_lock lock(mutex_);
  for (size_t part = 0; part < kParts; ++part) {
    file_.file().write(offset_of(tensor, chunk, part), parts[part]);
  }
}

void Spool::finish() {
  file_.file().finish();
  written_.emplace(file_.path());
}

void Spool::read(size_t tensor, const Chunk& chunk, const PerPart<MutableBytes>& parts) const {
  for (size_t part = 0; part < kParts; ++part) {
    written_->read(offset_of(tensor, chunk, part), parts[part]);
  }
}

}  // namespace tbq
