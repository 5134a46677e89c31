#include "output/source_hash.hpp"

#include "base/cancel.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "engine/parallel.hpp"
#include "engine/sources.hpp"
#include "model/chunks.hpp"

namespace tbq {

std::string hash_of_weights(const Model& model) {
  const Sources files(model);
  std::vector<uint64_t> hashes(model.tensors.size());
  in_parallel(hashes.size(), [&](size_t index) {
    thread_local Buffer<uint8_t> buffer;
    const Tensor& tensor = model.tensors[index];
    RunningHash running;
    running.add(bytes_of(tensor.name + '\0' + tensor.codec->name() + '\0'));
    const Chunks chunks(tensor, Section::Payload);
    for (uint64_t chunk = 0; chunk < chunks.count(); ++chunk) {
      throw_if_cancelled();
      running.add(files.read(chunks.at(chunk).parts[kValues], buffer));
    }
    hashes[index] = running.take();
  });
  std::ranges::sort(hashes);
  return hex16(hash(bytes_of(std::span(hashes))));
}

}  // namespace tbq
