// What the encodings of GGUF share. Each stores a fixed number of weights in a block of fixed size,
// as groups of 16 or 32 with a scale and perhaps an offset. See docs/gguf.md.
#pragma once

#include "codecs/codec.hpp"
#include "kernels/blocks/fields.hpp"
#include "kernels/blocks/fit.hpp"

namespace tbq {

struct BlockType {
  const char* name;
  CodeFields codes;
  GroupLayout groups;
  // Where the FP16 units lie in a block.
  unsigned unit_at = 0;
  unsigned offset_unit_at = 0;
  GridSearch search = {};  // Without trials, the closed form is the only method.
  bool has_closed_form = false;
};

class BlockCodec : public Codec {
 public:
  explicit BlockCodec(const BlockType& type);

  PerPart<uint64_t> bytes(Dimensions tensor, uint64_t weights) const final;
  Method method_for(Method asked) const final;
  float largest_weight() const final { return kLargestF16; }
  bool encode(const PlainChunk& chunk, Method method, PerPart<MutableBytes> out,
              Scratch& scratch) const final;
  std::unique_ptr<FittedRows> fit_rows(const PlainChunk& rows) const final;
  void decode(const StoredChunk& chunk, std::span<float> out, Scratch& scratch) const final;
  Deviation compare(const StoredChunk& chunk, Weights originals, Maker maker,
                    Scratch& scratch) const final;

 protected:
  const BlockType& type() const { return type_; }

  // Sets the units that the closed form gives each block, before they are rounded to be stored.
  virtual void closed_form(Weights /*weights*/, const PerGroup& /*lows*/, const PerGroup& /*highs*/,
                           TileScales& /*out*/) const {}

  virtual void store_units(const TileScales& scales, MutableBytes blocks) const;
  virtual void load_units(Bytes blocks, TileScales& scales) const;
  // For a block of several groups.
  virtual void store_multiples(const float* /*scales*/, const float* /*offsets*/,
                               uint8_t* /*block*/) const {}
  virtual void load_multiples(const uint8_t* /*block*/, float* /*scales*/,
                              float* /*offsets*/) const {}

 private:
  class Fitted;

  struct Grids {
    PerGroup scale;
    PerGroup offset;
  };

  size_t tile_bytes(size_t weights) const { return bytes({}, weights)[kValues]; }
  // Calls visit(first weight, count) for each tile.
  template <class Visit>
  static void for_each_tile(size_t weights, const Visit& visit);

  // The two halves of encoding: scales for the weights, and codes for given scales.
  bool fit(Weights weights, const float* importance, Method method, TileScales& scales) const;
  void round(Weights weights, const Grids& grids, uint8_t* codes) const;

  bool encode_tile(Weights weights, const float* importance, Method method, MutableBytes out) const;
  void store_tile(Bytes codes, const TileScales& scales, MutableBytes out) const;
  Grids grids_of(const TileScales& scales, size_t weights) const;
  Grids load(Bytes blocks, MutableBytes codes) const;
  void scale(Bytes codes, const Grids& grids, float* out) const;
  bool is_plausible(Weights originals, Weights decoded, Bytes codes, const Grids& grids,
                    bool exactly) const;

  BlockType type_;
};

}  // namespace tbq
