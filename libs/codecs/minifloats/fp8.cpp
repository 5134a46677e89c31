// E4M3, with a scale for each row or for each square block.
#include <algorithm>

#include "codecs/minifloats/minifloat_codec.hpp"
#include "codecs/minifloats/minifloats.hpp"
#include "kernels/narrow.hpp"
#include "kernels/widen.hpp"

namespace tbq::minifloats {
namespace {

// Where a group's peak lands. Doubling a scale would only repeat the errors, a binade lower.
constexpr std::array<float, 8> kFp8Reaches = {448, 416, 384, 352, 320, 288, 256, 240};

class Fp8 : public MinifloatCodec {
 public:
  Fp8(const char* name, FloatType model_type, uint64_t group_size)
      : MinifloatCodec({name, Encoding::Kind::Quantized, model_type, 8, false, group_size}, kE4M3,
                       size_of(model_type), kFp8Reaches.size()) {}

  void propose(Weights peaks, unsigned trial, std::span<float> scales) const final {
    const FloatType type = encoding().float_type;
    const float epsilon = type == FloatType::F32   ? 0x1p-23F
                          : type == FloatType::F16 ? 0x1p-10F
                                                   : 0x1p-7F;
    for (size_t index = 0; index < peaks.size(); ++index) {
      const float scale = round_to(type, peaks[index] / kFp8Reaches[trial]);
      scales[index] = scale == 0 ? epsilon : scale;
    }
  }

  void store_scales(Weights scales, uint8_t* out) const final {
    narrow(encoding().float_type, scales, out);
  }

 private:
  void load_scales(Bytes stored, std::span<float> scales) const final {
    widen(encoding().float_type, stored, scales);
  }
};

// A band of blocks is many chunks, so its peaks and then its trials' errors take passes of their
// own.
class BlockSurvey final : public Survey {
 public:
  BlockSurvey(const MinifloatCodec& codec, Dimensions tensor, Method method)
      : codec_(codec),
        tensor_(tensor),
        trials_(codec.trials(method)),
        across_(ceil_div(tensor.columns, kBlockSide)) {}

  unsigned passes() const override { return trials_ > 1 ? 2 : 1; }

  std::function<void()> measure(unsigned pass, const PlainChunk& chunk,
                                Method /*method*/) override {
    return pass == 0 ? measure_peaks(chunk) : measure_errors(chunk);
  }

  void encode(const PlainChunk& chunk, Method method, PerPart<MutableBytes> out,
              Scratch& scratch) const override {
    const std::span<float> scales = scratch.floats.take(across_);
    for (size_t index = 0, block = first_block(chunk); index < across_; ++index, ++block) {
      unsigned best = 0;
      for (unsigned trial = 1; trial < trials_; ++trial) {
        if (errors_[block * trials_ + trial] < errors_[block * trials_ + best]) best = trial;
      }
      codec_.propose({&peaks_[block], 1}, best, scales.subspan(index, 1));
    }
    if (!out[kScales].empty()) codec_.store_scales(scales, out[kScales].data());
    codec_.store_codes(chunk, scales, method, out[kValues], scratch);
  }

 private:
  size_t first_block(const PlainChunk& chunk) const {
    return chunk.first / tensor_.columns / kBlockSide * across_;
  }

  std::function<void()> measure_peaks(const PlainChunk& chunk) {
    std::vector<float> peaks(across_), in_row(across_);
    for (size_t at = 0; at < chunk.weights.size(); at += tensor_.columns) {
      find_peaks(chunk.weights.subspan(at, tensor_.columns), kBlockSide, in_row.data());
      if (!range_of(in_row).within(codec_.largest_weight())) return nullptr;
      std::ranges::transform(peaks, in_row, peaks.begin(), std::ranges::max);
    }
    return [this, first = first_block(chunk), peaks = std::move(peaks)] {
      peaks_.resize(first + across_);
      std::ranges::transform(peaks, std::span(peaks_).subspan(first), &peaks_[first],
                             std::ranges::max);
    };
  }

  std::function<void()> measure_errors(const PlainChunk& chunk) {
    const Weights peaks = Weights(peaks_).subspan(first_block(chunk), across_);
    std::vector<float> units(across_), scales(across_);
    std::vector<uint32_t> in_row(across_);
    std::vector<uint64_t> errors(across_ * trials_);
    codec_.propose(peaks, 0, units);
    for (unsigned trial = 0; trial < trials_; ++trial) {
      codec_.propose(peaks, trial, scales);
      for (size_t at = 0; at < chunk.weights.size(); at += tensor_.columns) {
        measure_minifloats(chunk.weights.subspan(at, tensor_.columns), kBlockSide, scales.data(),
                           units.data(), kE4M3, in_row.data());
        for (size_t block = 0; block < across_; ++block) {
          errors[block * trials_ + trial] += in_row[block];
        }
      }
    }
    return [this, first = first_block(chunk) * trials_, errors = std::move(errors)] {
      errors_.resize(first + errors.size());
      std::ranges::transform(errors, std::span(errors_).subspan(first), &errors_[first],
                             std::plus());
    };
  }

  const MinifloatCodec& codec_;
  Dimensions tensor_;
  unsigned trials_;
  size_t across_;
  std::vector<float> peaks_;
  std::vector<uint64_t> errors_;
};

class Fp8Block final : public Fp8 {
 public:
  explicit Fp8Block(FloatType model_type) : Fp8("fp8-block", model_type, kBlockSide) {}

  // No chunk straddles two bands.
  uint64_t chunk_weights(Dimensions tensor) const override {
    const uint64_t rows = Fp8::chunk_weights(tensor) / tensor.columns;
    return std::min(std::bit_floor(rows), kBlockSide) * tensor.columns;
  }

  PerPart<uint64_t> bytes(Dimensions tensor, uint64_t weights) const override {
    const uint64_t blocks =
        ceil_div(weights / tensor.columns, kBlockSide) * ceil_div(tensor.columns, kBlockSide);
    return {weights, blocks * size_of(encoding().float_type)};
  }

  uint64_t context_start(Dimensions tensor, uint64_t first) const override {
    return first - first % (kBlockSide * tensor.columns);
  }

  std::unique_ptr<Survey> survey(Dimensions tensor, Method method) const override {
    return std::make_unique<BlockSurvey>(*this, tensor, method);
  }

 private:
  bool rows_share_scales() const override { return true; }
};

}  // namespace

CodecPtr fp8(FloatType model_type, uint64_t columns) {
  return std::make_shared<Fp8>("fp8", model_type, columns);
}

CodecPtr fp8_block(FloatType model_type) { return std::make_shared<Fp8Block>(model_type); }

}  // namespace tbq::minifloats
