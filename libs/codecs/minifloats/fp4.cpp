// E2M1. MXFP4 scales 32 by a power of two; NVFP4 scales 16 by an E4M3 over one for the tensor.
#include <algorithm>
#include <map>
#include <mutex>

#include "codecs/column_sizes.hpp"
#include "codecs/minifloats/minifloat_codec.hpp"
#include "codecs/minifloats/minifloats.hpp"

namespace tbq::minifloats {
namespace {

class Mxfp4 final : public MinifloatCodec {
 public:
  Mxfp4()
      : MinifloatCodec({"mxfp4", Encoding::Kind::Quantized, FloatType::BF16, 4, false, kMxGroup},
                       kE2M1, 1, 3) {}

  // The peak lands between 3.5 and 7, or in the trials one binade above or below that.
  void propose(Weights peaks, unsigned trial, std::span<float> scales) const override {
    const int shift = trial == 0 ? 2 : trial == 1 ? 3 : 1;
    for (size_t index = 0; index < peaks.size(); ++index) {
      const int exponent = (std::bit_cast<int32_t>(peaks[index]) + (1 << 21)) >> 23;
      scales[index] = scale_of(std::max(exponent - shift, 0));
    }
  }

  void store_scales(Weights scales, uint8_t* out) const override {
    std::ranges::transform(scales, out, [](float scale) {
      return static_cast<uint8_t>(std::bit_cast<uint32_t>(scale) >> 23);
    });
  }

 private:
  // 2 to the power of (byte - 127), of which the least is subnormal.
  static float scale_of(int byte) { return std::bit_cast<float>(std::max(byte << 23, 1 << 22)); }

  void load_scales(Bytes stored, std::span<float> scales) const override {
    std::ranges::transform(stored, scales.begin(), scale_of);
  }
};

// Where a group's peak lands. At 4, the wide step up to 6 goes unused.
constexpr std::array<float, 7> kNvfp4Reaches = {6, 6.55F, 5.5F, 5, 4.55F, 4.17F, 3.82F};

class Nvfp4 final : public MinifloatCodec {
 public:
  Nvfp4(FloatType model_type, float global_scale)
      : MinifloatCodec({"nvfp4", Encoding::Kind::Quantized, model_type, 4, false, kNvGroup}, kE2M1,
                       1, kNvfp4Reaches.size()),
        global_(global_scale) {}

  std::unique_ptr<Survey> survey(Dimensions tensor, Method method) const override;

  void propose(Weights peaks, unsigned trial, std::span<float> scales) const override {
    constexpr uint8_t kEighth = 0x20;  // For a group that would otherwise get zero.
    const float reach = kNvfp4Reaches[trial];
    std::ranges::transform(peaks, scales.begin(), [=](float peak) { return peak / reach; });
    if (trial == 0) {
      for (float& scale : scales) scale = round_to(encoding().float_type, scale);
    }
    std::vector<uint8_t> stored(scales.size());
    store_scales(scales, stored.data());
    for (uint8_t& code : stored) code = code == 0 ? kEighth : code;
    load_scales(stored, scales);
  }

  void store_scales(Weights scales, uint8_t* out) const override {
    constexpr float kOne = 1;
    std::vector<float> products(scales.size());
    std::ranges::transform(scales, products.begin(),
                           [global = global_](float scale) { return scale * global; });
    round_to_minifloats(products, products.size(), &kOne, kE4M3, 0, out);
  }

 private:
  void load_scales(Bytes stored, std::span<float> scales) const override {
    constexpr float kOne = 1;
    scale_minifloats(stored, stored.size(), &kOne, kE4M3, scales.data());
    const float global = global_;
    for (float& scale : scales) scale /= global;
  }

  float global_;
};

// Finds the peak of all the tensors that share it. They share their inputs too, and so the
// importance of their columns.
class GlobalScale final : public Survey {
 public:
  explicit GlobalScale(FloatType model_type) : type_(model_type) {}

  unsigned passes() const override { return 1; }

  std::function<void()> measure(unsigned /*pass*/, const PlainChunk& chunk,
                                Method method) override {
    const Range range = range_of(chunk.weights);
    if (!range.within(Nvfp4(type_, 1).largest_weight())) return nullptr;
    std::optional<ColumnSizes::Finding> finding;
    if (method != Method::MinMax) finding.emplace(chunk, range.peak());
    return [this, range, finding = std::move(finding)] {
      peak_ = std::max(peak_, range.peak());
      if (finding) sizes_[finding->squares.size()].add(*finding);
    };
  }

  std::string header() const override {
    std::string bytes(sizeof(float), '\0');
    store(bytes.data(), global_scale());
    return bytes;
  }

  void encode(const PlainChunk& chunk, Method method, PerPart<MutableBytes> out,
              Scratch& scratch) const override {
    std::call_once(is_weighed_, [this] {
      for (const auto& [columns, sizes] : sizes_) importance_[columns] = sizes.importance();
    });
    PlainChunk weighed = chunk;
    if (method != Method::MinMax) weighed.importance = importance_.at(chunk.tensor.columns);
    // The pass has seen these weights. If they have changed since, the file's stamp will tell.
    static_cast<void>(Nvfp4(type_, global_scale()).encode(weighed, method, out, scratch));
  }

 private:
  float global_scale() const {
    constexpr float kReach = kE4M3.largest * kE2M1.largest;
    const float limit = type_ == FloatType::F16 ? kLargestF16 : 1e37F;
    // Where the model's type cannot hold it, FP32 does. The file has room for that.
    if (!(kReach / peak_ < limit)) return std::min(kReach / peak_, 1e37F);
    return round_to(type_, round_to(type_, 1 / peak_) * kReach);
  }

  FloatType type_;
  float peak_ = 0;
  // By the number of columns, which nothing forces the tensors to agree on.
  std::map<uint64_t, ColumnSizes> sizes_;
  mutable std::map<uint64_t, std::vector<float>> importance_;
  mutable std::once_flag is_weighed_;
};

std::unique_ptr<Survey> Nvfp4::survey(Dimensions /*tensor*/, Method /*method*/) const {
  return std::make_unique<GlobalScale>(encoding().float_type);
}

}  // namespace

CodecPtr mxfp4() { return std::make_shared<Mxfp4>(); }

CodecPtr nvfp4(FloatType model_type, float global_scale) {
  return std::make_shared<Nvfp4>(model_type, global_scale);
}

}  // namespace tbq::minifloats
