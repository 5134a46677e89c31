#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "formats/record.hpp"
#include "formats/tbm/header.hpp"
#include "formats/tbm/tbm.hpp"

namespace tbq::tbm {
namespace {

using Keys = std::span<const std::string_view>;

constexpr uint64_t kBlobAlignment = 64;

constexpr std::array<std::string_view, 2> kOwnTopKeys = {"tensors", kRecordKey};
// The last three say how a tensor is quantized. On any other they are the input's own business.
constexpr std::array<std::string_view, 12> kOwnEntryKeys = {
    "dtype",  "name",  "nm_m",       "nm_n",       "num_mask_bytes", "num_weights",
    "offset", "shape", kChecksumKey, "group_size", "scale_count",    "zp_count"};

Json others_of(const Json& object, Keys own) {
  Json others = Json::object();
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (!std::ranges::contains(own, key)) others[key] = value;
  }
  return others;
}

// The object's members, to go before more.
std::string members_text(const Json& object) {
  if (object.empty()) return "";
  std::string text = json_text(object);
  text.back() = ',';
  return text.substr(1);
}

uint8_t precision_of(const Encoding& encoding) {
  if (encoding.kind == Encoding::Kind::Float) return static_cast<uint8_t>(encoding.float_type);
  return encoding.bits == 4 ? kPrecisionInt4 : kPrecisionInt8;
}

// Returns where the blob ends. The runtime expects no padding inside it.
uint64_t place_blob(PlannedTensor& planned, uint64_t previous_end) {
  Tensor& tensor = planned.tensor;
  const uint64_t start = round_up(previous_end, kBlobAlignment);
  planned.padding = start - previous_end;
  tensor.header = {0, start, kBlobHeaderSize};
  tensor.masks.offset = place_weights(tensor, tensor.header.end());
  planned.header.resize(sizeof(BlobHeader));
  store(planned.header.data(),
        BlobHeader{kBlobMagic, kBlobVersion, tensor.nm_n, tensor.nm_m, tensor.count,
                   tensor.masks.size, kBlobHeaderSize, tensor.masks.offset - start,
                   precision_of(tensor.encoding())});
  return tensor.masks.end();
}

// The members that few entries have. Also settles the tensor's shape.
Json rare_members(PlannedTensor& planned, const Json& source_entry) {
  Tensor& tensor = planned.tensor;
  const size_t own = kOwnEntryKeys.size() - (planned.action == Action::Keep ? 3 : 0);
  Json members = others_of(source_entry, Keys(kOwnEntryKeys).first(own));
  if (planned.action == Action::Quantize) {
    // The runtime sizes its buffer from the shape.
    const std::vector matrix = {tensor.rows(), tensor.columns};
    if (tensor.shape != matrix) members["source_shape"] = std::exchange(tensor.shape, matrix);
  }
  // The runtime refuses a shape of more dimensions, so such a one stays where it is.
  const Json& original = member(members, "source_shape");
  if (planned.action == Action::Decode && original.is_array() && original.size() == 2 &&
      original[0].is_number_unsigned() && original[1].is_number_unsigned()) {
    tensor.shape = {original[0], original[1]};
    members.erase("source_shape");
  }
  return members;
}

void append_entry(std::string& text, PlannedTensor& planned, const Json& source_entry) {
  const Tensor& tensor = planned.tensor;
  const auto out = std::back_inserter(text);
  text += members_text(rare_members(planned, source_entry));
  fmt::format_to(out,
                 R"("name":{},"offset":{},"shape":[{}],"dtype":"{}","num_weights":{},)"
                 R"("num_mask_bytes":{},"nm_n":{},"nm_m":{})",
                 Json(tensor.name).dump(), tensor.header.offset, fmt::join(tensor.shape, ","),
                 tensor.codec->name(), tensor.count, tensor.masks.size, tensor.nm_n, tensor.nm_m);
  if (!tensor.codec->is_quantized()) return;
  fmt::format_to(out, R"(,"group_size":{},"scale_count":{})", tensor.encoding().group_size,
                 tensor.parts[kScales].size / sizeof(float));
  if (tensor.encoding().asymmetric) {
    fmt::format_to(out, R"(,"zp_count":{})", tensor.parts[kZeroPoints].size);
  }
}

}  // namespace

void lay_out(const File& source, Plan& plan) {
  Json top = others_of(source.index.root, kOwnTopKeys);
  if (plan.recipe) (top[kRecordKey] = new_record(plan)).update(recipe_json(*plan.recipe));
  std::string text = '{' + members_text(top) + "\"tensors\":[";
  uint64_t end = 0;
  for (PlannedTensor& planned : plan.tensors) {
    throw_if_cancelled();
    text += end > 0 ? ",{" : "{";
    end = place_blob(planned, end);
    append_entry(text, planned, source.index.root["tensors"][planned.view.slices[0].tensor]);
    if (plan.recipe) {
      append_checksum_slot(text += fmt::format(R"(,"{}":")", kChecksumKey), planned);
      text += '"';
    }
    text += '}';
  }
  text += "]}";

  require_index_size(source.path, "the output's index", text.size());
  const auto length = static_cast<uint32_t>(text.size());
  text.resize(length + sizeof length);
  store(&text[length], length);
  plan.files.push_back({"", add_sizes(end, text.size()), std::move(text), end});
}

std::string first_difference(const File& output, const File& source) {
  if (others_of(output.index.root, kOwnTopKeys) != others_of(source.index.root, kOwnTopKeys)) {
    return "its index has other settings";
  }
  if (output.tensors.size() != source.tensors.size()) return "it has other tensors";
  const auto notes_in = [](const Json& entry) {
    Json notes = others_of(entry, kOwnEntryKeys);
    notes.emplace("source_shape", member(entry, "shape"));
    return notes;
  };
  for (size_t index = 0; index < output.tensors.size(); ++index) {
    const Tensor& ours = output.tensors[index];
    const Tensor& theirs = source.tensors[index];
    if (ours.nm_n != theirs.nm_n || ours.nm_m != theirs.nm_m ||
        notes_in(output.index.root["tensors"][index]) !=
            notes_in(source.index.root["tensors"][index])) {
      return "its index describes tensor " + in_quotes(ours.name) + " differently";
    }
  }
  return "";
}

}  // namespace tbq::tbm
