// An output before any weight is read: each tensor's codec and view, and where every byte goes.
#pragma once

#include "model/model.hpp"
#include "model/view.hpp"

namespace tbq {

enum class Severity : uint8_t { Info, Warning };

// Things to tell the user, each once however many tensors it concerns.
using Notes = std::map<std::string, Severity>;

enum class Action : uint8_t { Keep, Quantize, Decode };

struct Candidate {
  CodecPtr codec;
  uint64_t input_block = 1;  // So many inputs share a scale where the loader rounds them to 8 bits.
};

struct PlannedTensor {
  Tensor tensor;
  View view;
  Action action = Action::Keep;
  std::string reason;
  Weights importance;  // The recipe's, if it has some for this tensor, or else a loan's.

  std::optional<size_t> tie;  // Tensors with the same one share a Survey. It is the last's index.

  // Where a size decides: the codecs that it may take, from the smallest, and the model's loss for
  // each unit of the tensor's relative squared error.
  std::vector<Candidate> candidates;
  double sensitivity = 0;

  // From the layout.
  std::string header;        // The start of tensor.header; zeros fill the rest.
  uint64_t padding = 0;      // Zeros just before the header.
  uint64_t checksum_at = 0;  // Where its 16 hex digits go in the file's text.
};

// For a tensor without importance, whose inputs are nearly another's but for their norms' gains.
// Each is an index into Plan::tensors.
struct ImportanceLoan {
  size_t borrower;
  size_t borrowers_norm;
  size_t lender;
  size_t lenders_norm;
};

struct PlannedFile {
  std::string name;  // Within the output folder; empty if the output is this file.
  uint64_t size = 0;
  std::string text;  // The file's index, or all of a file without tensors.
  uint64_t text_offset = 0;
  std::optional<uint32_t> copy_of;  // An index into Model::files.
};

struct Totals {
  uint64_t converted_tensors = 0;  // Quantized, or decoded by a dequantization.
  uint64_t kept_tensors = 0;
  uint64_t input_bytes = 0;
  uint64_t output_bytes = 0;
  uint64_t weights = 0;
  uint64_t weight_bytes = 0;  // In the output, with scales and zero-points.
  uint64_t kept_bytes = 0;    // Their part that is not quantized.

  Totals& operator+=(const Totals& other);
  double bits_per_weight() const { return 8 * ratio(weight_bytes, weights); }
};

struct Plan {
  // With a recipe the output records it and has checksums. Without, it is a plain float model.
  std::optional<RecipeText> recipe;
  std::string source_hash;             // See Model.
  std::vector<PlannedTensor> tensors;  // File by file.
  std::optional<ImportanceLoan> loan;
  std::vector<PlannedFile> files;
  std::vector<std::string> left_out;  // What lies among the source's files and is not copied.
  uint64_t alignment = 1;             // Of the tensors' sizes in their files.
  Notes notes;
  std::vector<std::string> remarks;  // For a dry run.
  bool is_rehearsal = false;         // Then only the sizes of the files' texts need be right.

  Totals totals(const Model& source) const;
};

// Each of the source's tensors under its own name, and still in its own encoding.
std::vector<PlannedTensor> mirror_tensors(const Model& source);

}  // namespace tbq
