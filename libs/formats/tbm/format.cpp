#include "codecs/plain.hpp"
#include "formats/signature.hpp"
#include "formats/tbm/tbm.hpp"

namespace tbq {
namespace {

class TbmFormat final : public Format {
 public:
  TbmFormat()
      : Format({"tbm",
                ".tbm",
                {"int4", "int8"},
                {{"int4", false, Grouping{Grouping::Kind::Size, kDefaultGroupSize},
                  Method::MinMax}}}) {}

  bool recognises(std::string_view /*head*/) const override { return true; }

  std::unique_ptr<Model> open(const fs::path& path, ExtraFiles /*extra*/) const override {
    return tbm::read(path);
  }

  std::vector<Sighting> search(const fs::path& /*folder*/, const Listing& entries) const override {
    std::vector<Sighting> found;
    for (const fs::directory_entry& entry : entries) {
      if (is_file_named(entry, ".tbm")) {
        found.push_back({entry.path().filename(), size_or_zero(entry)});
      }
    }
    return found;
  }

  std::vector<PlannedTensor> tensors_for(const Model& source) const override {
    std::vector<PlannedTensor> tensors = mirror_tensors(source);
    // The runtime reads every unquantized tensor as FP32.
    for (PlannedTensor& planned : tensors) planned.tensor.store_with(float_codec(FloatType::F32));
    return tensors;
  }

  std::unique_ptr<Policy> policy(const Model& source, const Recipe& /*recipe*/) const override {
    return tbm::policy(source);
  }

  void lay_out(const Model& source, Plan& plan) const override {
    tbm::lay_out(dynamic_cast<const tbm::File&>(source), plan);
  }

  std::string first_difference(const Model& output, const Model& source) const override {
    return tbm::first_difference(dynamic_cast<const tbm::File&>(output),
                                 dynamic_cast<const tbm::File&>(source));
  }
};

}  // namespace

const Format& tbm_format() {
  static const TbmFormat kFormat;
  return kFormat;
}

}  // namespace tbq
