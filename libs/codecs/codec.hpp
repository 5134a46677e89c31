// One way to store weights. A codec knows no file and no container, and any number of threads and
// tensors may share it.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/buffer.hpp"
#include "kernels/decode.hpp"
#include "kernels/quantize.hpp"

namespace tbq {

// A chunk is the unit of work and of checksums, so released files fix these sizes.
inline constexpr uint64_t kChunkWeights = 65536;
inline constexpr uint64_t kChunkBytes = 256 * kKiB;

// The arrays that store a tensor. Most codecs have only the first.
enum Part : uint8_t { kValues, kScales, kZeroPoints, kParts };
template <class T>
using PerPart = std::array<T, kParts>;

// Two tensors with equal encodings and equal bytes hold equal weights.
struct Encoding {
  enum class Kind : uint8_t {
    Float,
    Quantized,
    Raw,      // Only ever copied, such as integers.
    Foreign,  // Quantized in a way that we cannot decode.
  };

  std::string name;
  Kind kind = Kind::Raw;
  FloatType float_type = FloatType::F32;  // Of the weights, or else of the scales.
  unsigned bits = 0;                      // Of a code.
  bool asymmetric = false;
  uint64_t group_size = 0;  // 0 is one group for the whole tensor.

  bool operator==(const Encoding&) const = default;
};

struct Dimensions {
  uint64_t count = 0;
  uint64_t columns = 0;
};

// Consecutive weights of one tensor.
struct Stretch {
  uint64_t first = 0;
  uint64_t count = 0;

  uint64_t end() const { return first + count; }
};

// One thread's.
struct Scratch {
  Buffer<uint8_t> codes;
  Buffer<Grid> grids;
  Buffer<float> floats;
  Buffer<float> weights;
};

// One chunk's weights.
struct PlainChunk {
  Dimensions tensor;
  uint64_t first = 0;
  Weights weights;
  // How much each column's error matters, for each matrix of a stack in turn. May be empty.
  Weights importance;
};

// One chunk's bytes. Its scales and zero-points start at those of Codec::context_start().
struct StoredChunk {
  Dimensions tensor;
  Stretch stretch;
  PerPart<Bytes> parts;
};

// Who chose a tensor's codes, as far as its file tells.
struct Maker {
  bool is_us = false;
  std::optional<Method> method;
};

// Encodes a tensor whose scales depend on more than a chunk, after passes over all of it, and over
// any others that share a scale with it. Each of those may have another method.
class Survey {
 public:
  virtual ~Survey() = default;

  virtual unsigned passes() const = 0;
  // Runs on any thread, and returns the step that takes its findings in. Those steps must run in
  // the chunks' order, and all before the next pass. None is returned for a bad weight.
  virtual std::function<void()> measure(unsigned pass, const PlainChunk& chunk, Method) = 0;
  virtual void encode(const PlainChunk& chunk, Method, PerPart<MutableBytes> out,
                      Scratch&) const = 0;
  // The tensor's header, if that depends on the passes.
  virtual std::string header() const { return ""; }
};

class FittedRows;

class Codec {
 public:
  explicit Codec(Encoding encoding) : encoding_(std::move(encoding)) {}
  virtual ~Codec() = default;

  const Encoding& encoding() const { return encoding_; }
  const std::string& name() const { return encoding_.name; }
  bool is_float() const { return encoding_.kind == Encoding::Kind::Float; }
  bool is_quantized() const { return encoding_.kind == Encoding::Kind::Quantized; }

  virtual uint64_t chunk_weights(Dimensions /*tensor*/) const { return kChunkWeights; }
  // The bytes that a tensor's first `weights` take.
  virtual PerPart<uint64_t> bytes(Dimensions tensor, uint64_t weights) const = 0;
  // Where the group starts that a chunk's first weight belongs to.
  virtual uint64_t context_start(Dimensions /*tensor*/, uint64_t first) const { return first; }

  // What it does when asked for a method that it may not have.
  virtual Method method_for(Method asked) const { return std::min(asked, Method::Mse); }
  virtual float largest_weight() const { return 1e38F; }
  // Null where encode() can take each chunk by itself.
  virtual std::unique_ptr<Survey> survey(Dimensions /*tensor*/, Method) const { return nullptr; }
  // False, with the output undefined, if a weight is NaN or beyond largest_weight().
  [[nodiscard]] virtual bool encode(const PlainChunk&, Method, PerPart<MutableBytes> out,
                                    Scratch&) const = 0;

  // The first half of encode(), where the method may be Calibrated. It takes a multiple of 8 rows
  // or a tensor's last, with importance, and weights within largest_weight().
  virtual std::unique_ptr<FittedRows> fit_rows(const PlainChunk& rows) const;

  virtual void decode(const StoredChunk&, std::span<float> out, Scratch&) const = 0;
  // Measures the error, and tests whether the maker can have got these bytes from these weights.
  virtual Deviation compare(const StoredChunk&, Weights originals, Maker, Scratch&) const = 0;

 private:
  Encoding encoding_;
};

using CodecPtr = std::shared_ptr<const Codec>;

}  // namespace tbq
