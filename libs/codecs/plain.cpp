#include "codecs/plain.hpp"

#include <algorithm>
#include <stdexcept>

#include "kernels/narrow.hpp"
#include "kernels/widen.hpp"

namespace tbq {
namespace {

class FloatCodec final : public Codec {
 public:
  FloatCodec(const char* name, FloatType type)
      : Codec({name, Encoding::Kind::Float, type}), type_(type) {}

  uint64_t chunk_weights(Dimensions /*tensor*/) const override {
    return kChunkBytes / size_of(type_);
  }

  PerPart<uint64_t> bytes(Dimensions /*tensor*/, uint64_t weights) const override {
    return {multiply_sizes(weights, size_of(type_))};
  }

  float largest_weight() const override { return type_ == FloatType::F16 ? kLargestF16 : 1e38F; }

  // FP32 takes whatever it is given, since kept tensors may hold infinities.
  bool encode(const PlainChunk& chunk, Method /*method*/, PerPart<MutableBytes> out,
              Scratch& /*scratch*/) const override {
    if (type_ != FloatType::F32 && !range_of(chunk.weights).within(largest_weight())) return false;
    narrow(type_, chunk.weights, out[kValues].data());
    return true;
  }

  void decode(const StoredChunk& chunk, std::span<float> out, Scratch& /*scratch*/) const override {
    widen(type_, chunk.parts[kValues], out);
  }

  Deviation compare(const StoredChunk& chunk, Weights originals, Maker /*maker*/,
                    Scratch& scratch) const override {
    const MutableBytes expected = scratch.codes.take(chunk.parts[kValues].size());
    if (type_ == FloatType::F64) return {.foreign_code = true};  // Only a copy has this type.
    narrow(type_, originals, expected.data());
    const std::span<float> decoded = scratch.floats.take(originals.size());
    decode(chunk, decoded, scratch);
    // Widening is exact, whatever the weights are.
    Deviation deviation = type_ == FloatType::F32 ? Deviation() : deviation_of(originals, decoded);
    deviation.lost_zero = false;
    deviation.foreign_code = !std::ranges::equal(expected, chunk.parts[kValues]);
    return deviation;
  }

 private:
  FloatType type_;
};

class OpaqueCodec final : public Codec {
 public:
  using Codec::Codec;

  uint64_t chunk_weights(Dimensions /*tensor*/) const override { return kChunkBytes; }
  PerPart<uint64_t> bytes(Dimensions /*tensor*/, uint64_t count) const override { return {count}; }

  bool encode(const PlainChunk&, Method, PerPart<MutableBytes>, Scratch&) const override {
    refuse();
  }
  void decode(const StoredChunk&, std::span<float>, Scratch&) const override { refuse(); }
  Deviation compare(const StoredChunk&, Weights, Maker, Scratch&) const override { refuse(); }

 private:
  [[noreturn]] void refuse() const { throw std::logic_error(name() + " can only be copied"); }
};

}  // namespace

const CodecPtr& float_codec(FloatType type) {
  static const std::array<CodecPtr, 4> kCodecs = {
      std::make_shared<FloatCodec>("fp32", FloatType::F32),
      std::make_shared<FloatCodec>("fp16", FloatType::F16),
      std::make_shared<FloatCodec>("bf16", FloatType::BF16),
      std::make_shared<FloatCodec>("fp64", FloatType::F64)};
  return kCodecs[static_cast<size_t>(type)];
}

CodecPtr opaque_codec(std::string name, Encoding::Kind kind) {
  return std::make_shared<OpaqueCodec>(Encoding{std::move(name), kind});
}

}  // namespace tbq
