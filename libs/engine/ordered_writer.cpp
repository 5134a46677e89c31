#include "engine/ordered_writer.hpp"

#include "base/text.hpp"

namespace tbq {
namespace {

std::vector<StagedFile> staged_files(const Layout& layout) {
  std::vector<StagedFile> files;
  for (const PlacedFile& file : layout.files) files.push_back({file.name, file.size});
  return files;
}

}  // namespace

OrderedWriter::OrderedWriter(const fs::path& target, Layout& layout, const Sources& sources,
                             Sync sync)
    : layout_(layout),
      sources_(sources),
      output_(stage_output(target, staged_files(layout), sync)) {}

void OrderedWriter::write(const Piece& piece) {
  if (piece.writes.empty()) return;
  while (next_file_ < piece.file) complete_next_file([] {});
  OutputFile& file = output_->file(piece.file);
  for (const Piece::Write& write : piece.writes) file.write(write.offset, write.bytes);
}

void OrderedWriter::set_checksum(size_t tensor, uint64_t checksum) {
  const PlacedTensor& placed = layout_.tensors[tensor];
  const std::string digits = hex16(checksum);
  layout_.files[placed.tensor.values.file].text.replace(placed.checksum_at, digits.size(), digits);
}

void OrderedWriter::finish(const std::function<void()>& checkpoint) {
  while (next_file_ < layout_.files.size()) complete_next_file(checkpoint);
  checkpoint();
  output_->finish();
}

void OrderedWriter::complete_next_file(const std::function<void()>& checkpoint) {
  const PlacedFile& placed = layout_.files[next_file_];
  OutputFile& file = output_->file(next_file_++);
  if (!placed.copy_of) return file.write(placed.text_offset, bytes_of(placed.text));
  sources_.file(*placed.copy_of)->read_all([&](uint64_t offset, std::string_view part) {
    checkpoint();
    file.write(offset, bytes_of(part));
  });
}

}  // namespace tbq
