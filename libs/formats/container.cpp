#include "formats/container.hpp"

#include "formats/checkpoint/checkpoint.hpp"
#include "formats/signature.hpp"
#include "formats/tbm/tbm.hpp"

namespace tbq {

std::unique_ptr<Container> open_container(const fs::path& path) {
  const std::optional<Stamp> stamp = stamp_of(path);
  if (stamp && stamp->is_folder) return std::make_unique<Checkpoint>(path, "");
  const InputFile file(path);
  file.expect_small_reads();
  if (read_signature(file) == Signature::Safetensors) {
    return std::make_unique<Checkpoint>(path.has_parent_path() ? path.parent_path() : ".",
                                        path.filename());
  }
  return std::make_unique<Tbm>(file);
}

}  // namespace tbq
