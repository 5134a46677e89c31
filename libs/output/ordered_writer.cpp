#include "output/ordered_writer.hpp"

#include "base/cancel.hpp"
#include "base/text.hpp"

namespace tbq {

OrderedWriter::OrderedWriter(const fs::path& target, Plan& plan, const Sources& sources, Sync sync)
    : plan_(plan), sources_(sources) {
  std::vector<StagedFile> files;
  files.reserve(plan.files.size());
  for (const PlannedFile& file : plan.files) files.push_back({file.name, file.size});
  output_ = stage_output(target, std::move(files), sync, sources.model().access());
}

void OrderedWriter::write(const Piece& piece) {
  if (piece.writes.empty()) return;
  while (next_file_ < piece.file) complete_next_file();
  OutputFile& file = output_->file(piece.file);
  for (const Piece::Write& write : piece.writes) file.write(write.offset, write.bytes);
}

void OrderedWriter::set_checksum(size_t tensor, uint64_t checksum) {
  const PlannedTensor& planned = plan_.tensors[tensor];
  const std::string digits = hex16(checksum);
  plan_.files[planned.tensor.parts[kValues].file].text.replace(planned.checksum_at, digits.size(),
                                                               digits);
}

void OrderedWriter::finish() {
  while (next_file_ < plan_.files.size()) complete_next_file();
  throw_if_cancelled();
  output_->finish();
}

void OrderedWriter::complete_next_file() {
  const PlannedFile& planned = plan_.files[next_file_];
  OutputFile& file = output_->file(next_file_++);
  if (!planned.copy_of) return file.write(planned.text_offset, bytes_of(planned.text));
  sources_.file(*planned.copy_of)->read_all([&](uint64_t offset, std::string_view part) {
    file.write(offset, bytes_of(part));
  });
}

MutableBytes write_header(const PlannedTensor& planned, Piece& piece) {
  const Extent& header = planned.tensor.header;
  const MutableBytes padded =
      piece.output({header.file, header.offset - planned.padding, planned.padding + header.size});
  std::ranges::fill(padded, 0);
  const MutableBytes bytes = padded.last(header.size);
  std::copy_n(planned.header.begin(), std::min(planned.header.size(), bytes.size()), bytes.begin());
  return bytes;
}

}  // namespace tbq
