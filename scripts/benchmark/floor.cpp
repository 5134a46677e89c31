// What a conversion costs without arithmetic: read the input, write as many bytes as the output.
// Usage: tbq-floor INPUT OUTPUT OUTPUT_BYTES THREADS sync|no-sync
#include <atomic>
#include <iostream>
#include <thread>
#include <vector>

#include "base/buffer.hpp"
#include "io/input_file.hpp"
#include "io/output_file.hpp"

namespace tbq {
namespace {

// The sizes at which this program is fastest.
constexpr uint64_t kPiece = 4 * kMiB;
constexpr uint64_t kRead = 256 * kKiB;

void run(const std::vector<std::string>& words) {
  const InputFile input(words.at(1));
  input.expect_streaming();
  const uint64_t output_bytes = std::stoull(words.at(3));
  OutputFile output(Descriptor(words[2], O_WRONLY | O_CREAT | O_TRUNC), words[2],
                    words.at(5) == "sync" ? Sync::Yes : Sync::No);
  output.reserve(output_bytes);

  const uint64_t pieces = ceil_div(input.size(), kPiece);
  const uint64_t share = round_up(ceil_div(output_bytes, pieces), 4 * kKiB);
  std::atomic<uint64_t> next = 0;
  const auto copy_pieces = [&] {
    Buffer<uint8_t> memory;
    const MutableBytes buffer = memory.take(std::max(kRead, share));
    OutputFile own(Descriptor(words[2], O_WRONLY), words[2],
                   words[5] == "sync" ? Sync::Yes : Sync::No);
    for (uint64_t piece = next++; piece < pieces; piece = next++) {
      const uint64_t end = std::min((piece + 1) * kPiece, input.size());
      for (uint64_t at = piece * kPiece; at < end; at += kRead)
        input.read(at, {buffer.data(), std::min(kRead, end - at)});
      const uint64_t offset = std::min(piece * share, output_bytes);
      own.write(offset, {buffer.data(), std::min(share, output_bytes - offset)});
    }
  };
  std::vector<std::jthread> helpers(std::min<uint64_t>(std::stoul(words[4]), pieces) - 1);
  for (std::jthread& helper : helpers) helper = std::jthread(copy_pieces);
  copy_pieces();
  helpers.clear();
  output.finish();
}

}  // namespace
}  // namespace tbq

int main(int argc, char** argv) {
  try {
    tbq::run({argv, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
