// What the floating-point encodings share: rows in groups, each with a positive scale.
#pragma once

#include <vector>

#include "codecs/codec.hpp"
#include "kernels/minifloats.hpp"

namespace tbq {

class MinifloatCodec : public Codec {
 public:
  // The mse method takes the best of so many `trials`, of which the first is minmax.
  MinifloatCodec(Encoding encoding, Minifloat type, size_t scale_bytes, unsigned trials)
      : Codec(std::move(encoding)), type_(type), scale_bytes_(scale_bytes), trials_(trials) {}

  uint64_t chunk_weights(Dimensions tensor) const override;
  PerPart<uint64_t> bytes(Dimensions tensor, uint64_t weights) const override;
  float largest_weight() const final;
  bool encode(const PlainChunk& chunk, Method method, PerPart<MutableBytes> out,
              Scratch& scratch) const override;
  void decode(const StoredChunk& chunk, std::span<float> out, Scratch& scratch) const final;
  Deviation compare(const StoredChunk& chunk, Weights originals, Maker maker,
                    Scratch& scratch) const final;

  // The steps of encode(), for a Survey.
  unsigned trials(Method method) const { return method == Method::MinMax ? 1 : trials_; }
  // Scales that can be stored, for groups with these peaks.
  virtual void propose(Weights peaks, unsigned trial, std::span<float> scales) const = 0;
  virtual void store_scales(Weights scales, uint8_t* out) const = 0;
  void store_codes(const PlainChunk& chunk, Weights scales, Method method, MutableBytes out,
                   Scratch& scratch) const;

 protected:
  virtual void load_scales(Bytes stored, std::span<float> scales) const = 0;
  // Whether all rows of a chunk have the same scales.
  virtual bool rows_share_scales() const { return false; }

 private:
  // Calls visit(first weight, count, its scales) for runs that each begin a group.
  template <class Visit>
  void for_each_run(Dimensions tensor, size_t weights, Weights scales, const Visit& visit) const;
  void round(Dimensions tensor, Weights weights, Weights scales, Method method,
             uint8_t* codes) const;
  Weights scales_of(const StoredChunk& chunk, Scratch& scratch) const;
  Bytes codes_of(const StoredChunk& chunk, MutableBytes room) const;

  Minifloat type_;
  size_t scale_bytes_;
  unsigned trials_;
};

}  // namespace tbq
