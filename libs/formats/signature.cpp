#include "formats/signature.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "io/paths.hpp"

namespace tbq {
namespace {

constexpr size_t kSignatureBytes = 256;

struct ForeignFormat {
  std::string_view start;
  std::string_view problem;
  std::string_view remedy;
};

constexpr std::string_view kUseOurs = "give a GGUF file, a safetensors checkpoint or a .tbm file";
constexpr std::string_view kResave = "save the model as safetensors first";
constexpr std::string_view kUnpack = "decompress it first";

constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {"tjgg", "a GGML file from before GGUF", "convert the model again with llama.cpp"},
    {"PK\x03\x04", "a zip archive or PyTorch pickle, a format that tb-quant does not read",
     kResave},
    {"\x89HDF", "an HDF5 file, a format that tb-quant does not read", kResave},
    {"\x93NUMPY", "a NumPy array, a format that tb-quant does not read", kUseOurs},
    {"\x1f\x8b\x08", "gzip-compressed data", kUnpack},
    {"\x28\xb5\x2f\xfd", "zstd-compressed data", kUnpack},
    {"<!DOCTYPE", "a web page, not a model", "download the file itself"},
    {"<html", "a web page, not a model", "download the file itself"},
});

constexpr std::string_view kLfsPointer = "version https://git-lfs";

}  // namespace

void require_not_lfs_pointer(const InputFile& file) {
  if (file.size() > 1024 || file.read_head(kLfsPointer.size()) != kLfsPointer) return;
  fail(file.path(), "a Git LFS pointer, not the data", "run 'git lfs pull'");
}

std::string read_signature(const InputFile& file) {
  if (file.size() == 0) fail_damaged(file.path(), "the file is empty");
  file.expect_small_reads();
  require_not_lfs_pointer(file);
  std::string head = file.read_head(kSignatureBytes);
  // The length of a safetensors header can spell any of the short signatures.
  if (head.find(std::string_view("\0\0\0\0{", 5)) == 4) return head;
  for (const ForeignFormat& format : kForeignFormats) {
    if (head.starts_with(format.start)) fail(file.path(), format.problem, format.remedy);
  }
  return head;
}

std::string weights_ending(const fs::path& path) {
  constexpr std::array kEndings = {
      ".safetensors", ".bin",       ".pt",      ".pth",    ".ckpt",   ".h5",   ".hdf5", ".keras",
      ".onnx",        ".onnx_data", ".msgpack", ".tflite", ".ot",     ".gguf", ".ggml", ".mlmodel",
      ".npz",         ".npy",       ".nemo",    ".pb",     ".distcp", ".tbm",  ".tb",   ".pkl"};
  std::string ending = lower_case(path.extension().native());
  return std::ranges::contains(kEndings, ending) ? ending : "";
}

bool is_file_named(const fs::directory_entry& entry, std::string_view extension) {
  std::error_code ignored;
  return lower_case(entry.path().extension().native()) == extension &&
         !entry.path().filename().native().starts_with("._") && !entry.is_directory(ignored);
}

uint64_t size_or_zero(const fs::directory_entry& entry) {
  std::error_code error;
  const uint64_t size = entry.file_size(error);
  return error ? 0 : size;
}

bool may_hold_weights(const fs::path& path) {
  if (!weights_ending(path).empty() || !weights_ending(resolve(path)).empty()) return true;
  if (!stamp_of(path)) return false;
  // Every format has lengths near its start, and so bytes that no text has.
  const std::string head = InputFile(path).read_head(kSignatureBytes);
  return std::ranges::any_of(head, [](uint8_t byte) { return byte < '\t'; }) ||
         head.starts_with("GGUF") || head.starts_with(kLfsPointer);
}

}  // namespace tbq
