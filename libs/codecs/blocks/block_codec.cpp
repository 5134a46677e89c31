#include "codecs/blocks/block_codec.hpp"

#include <algorithm>

#include "codecs/fitted_rows.hpp"
#include "kernels/narrow.hpp"
#include "kernels/widen.hpp"

namespace tbq {
namespace {

using TileCodes = std::array<uint8_t, kTileWeights>;
using TileFloats = std::array<float, kTileWeights>;
using TileHalves = std::array<uint8_t, 2 * std::tuple_size_v<PerGroup>>;

// The importance of each of a tile's weights, in `room` unless it lies in one run already.
const float* importance_of(const PlainChunk& chunk, Stretch tile, TileFloats& room) {
  if (chunk.importance.empty()) return nullptr;
  const uint64_t columns = chunk.tensor.columns;
  const uint64_t per_matrix = chunk.tensor.count / (chunk.importance.size() / columns);
  for (uint64_t done = 0; done < tile.count;) {
    const uint64_t weight = chunk.first + tile.first + done;
    const float* const from = &chunk.importance[weight / per_matrix * columns + weight % columns];
    const uint64_t length = std::min(columns - weight % columns, tile.count - done);
    if (length == tile.count) return from;
    std::copy_n(from, length, &room[done]);
    done += length;
  }
  return room.data();
}

}  // namespace

BlockCodec::BlockCodec(const BlockType& type)
    : Codec({type.name, Encoding::Kind::Quantized, FloatType::F16,
             type.codes.low.width + type.codes.high.width, type.groups.has_offset,
             type.groups.group}),
      type_(type) {}

PerPart<uint64_t> BlockCodec::bytes(Dimensions /*tensor*/, uint64_t weights) const {
  return {multiply_sizes(weights / type_.codes.block_weights, type_.codes.block_bytes)};
}

Method BlockCodec::method_for(Method asked) const {
  const auto* const table = type_.groups.levels.table;
  const bool levels_rise = table == nullptr || std::ranges::is_sorted(*table);
  if (asked == Method::Calibrated && levels_rise) return asked;
  if (!type_.has_closed_form) return Method::Mse;
  return type_.search.trials.empty() ? Method::MinMax : asked;
}

template <class Visit>
void BlockCodec::for_each_tile(size_t weights, const Visit& visit) {
  for (size_t first = 0; first < weights; first += kTileWeights) {
    visit(first, std::min(kTileWeights, weights - first));
  }
}

// A lone group stores its offset as the value of code 0, and so negated.
void BlockCodec::store_units(const TileScales& scales, MutableBytes blocks) const {
  const size_t size = type_.codes.block_bytes;
  const size_t count = blocks.size() / size;
  const auto store_all = [&](const PerGroup& units, uint8_t* to, uint16_t sign) {
    TileHalves halves;
    narrow(FloatType::F16, {units.data(), count}, halves.data());
    for (size_t block = 0; block < count; ++block, to += size) {
      store<uint16_t>(to, tbq::load<uint16_t>(&halves[2 * block]) ^ sign);
    }
  };
  store_all(scales.unit, &blocks[type_.unit_at], 0);
  if (!type_.groups.has_offset) return;
  store_all(scales.offset_unit, &blocks[type_.offset_unit_at],
            type_.groups.groups_in_block == 1 ? 0x8000 : 0);
}

void BlockCodec::load_units(Bytes blocks, TileScales& scales) const {
  const size_t size = type_.codes.block_bytes;
  const size_t count = blocks.size() / size;
  const auto load_all = [&](const uint8_t* from, PerGroup& units, uint16_t sign) {
    TileHalves halves;
    for (size_t block = 0; block < count; ++block, from += size) {
      store<uint16_t>(&halves[2 * block], tbq::load<uint16_t>(from) ^ sign);
    }
    widen(FloatType::F16, halves, {units.data(), count});
  };
  load_all(&blocks[type_.unit_at], scales.unit, 0);
  if (!type_.groups.has_offset) return;
  load_all(&blocks[type_.offset_unit_at], scales.offset_unit,
           type_.groups.groups_in_block == 1 ? 0x8000 : 0);
}

BlockCodec::Grids BlockCodec::grids_of(const TileScales& scales, size_t weights) const {
  const size_t in_block = type_.groups.groups_in_block;
  if (in_block == 1) return {scales.unit, scales.offset_unit};
  Grids grids;
  for (size_t block = 0; block < weights / type_.codes.block_weights; ++block) {
    for (size_t group = block * in_block; group < (block + 1) * in_block; ++group) {
      grids.scale[group] = scales.unit[block] * scales.multiple[group];
      if (!type_.groups.has_offset) continue;
      grids.offset[group] = scales.offset_unit[block] * scales.offset_multiple[group];
    }
  }
  return grids;
}

bool BlockCodec::fit(Weights weights, const float* importance, Method method,
                     TileScales& scales) const {
  if (method == Method::Mse) {
    if (!range_of(weights).within(largest_weight())) return false;
    fit_scales(weights, importance, type_.groups, type_.search, scales);
    return true;
  }
  PerGroup lows;
  PerGroup highs;
  if (!find_extremes(weights, largest_weight(), lows.data(), highs.data())) return false;
  closed_form(weights, lows, highs, scales);
  return true;
}

void BlockCodec::round(Weights weights, const Grids& grids, uint8_t* codes) const {
  round_to_levels(weights, type_.groups.group, type_.groups.levels, grids.scale.data(),
                  type_.groups.has_offset ? grids.offset.data() : nullptr, codes);
}

bool BlockCodec::encode_tile(Weights weights, const float* importance, Method method,
                             MutableBytes out) const {
  TileScales scales;
  if (!fit(weights, importance, method, scales)) return false;
  alignas(64) TileCodes codes;
  round(weights, grids_of(scales, weights.size()), codes.data());
  store_tile({codes.data(), weights.size()}, scales, out);
  return true;
}

void BlockCodec::store_tile(Bytes codes, const TileScales& scales, MutableBytes out) const {
  pack_fields(codes, type_.codes, out.data());
  store_units(scales, out);
  const size_t in_block = type_.groups.groups_in_block;
  for (size_t at = 0, group = 0; in_block > 1 && at < out.size(); at += type_.codes.block_bytes) {
    store_multiples(&scales.multiple[group], &scales.offset_multiple[group], &out[at]);
    group += in_block;
  }
}

class BlockCodec::Fitted final : public FittedRows {
 public:
  Fitted(const BlockCodec& codec, const PlainChunk& rows)
      : codec_(codec), layout_(codec.type_.groups) {
    group_size = layout_.group;
    levels = layout_.levels;
    TileFloats room;
    for_each_tile(rows.weights.size(), [&](size_t first, size_t count) {
      TileScales& scales = tiles_.emplace_back();
      codec.fit(rows.weights.subspan(first, count), importance_of(rows, {first, count}, room),
                codec.method_for(Method::Mse), scales);
      for (float& unit : scales.unit) unit = round_to(FloatType::F16, unit);
      const Grids grids = codec.grids_of(scales, count);
      for (size_t group = 0; group < count / group_size; ++group) {
        groups.push_back({grids.scale[group], layout_.has_offset ? grids.offset[group] : 0});
      }
    });
  }

  Spacing stretched(size_t group, float factor) const override {
    const Spacing exact = {groups[group].scale * factor, groups[group].offset * factor};
    if (layout_.groups_in_block == 1) return {as_f16(exact.scale), as_f16(exact.offset)};
    const Spacing units = units_of(group);
    const Spacing multiples = multiples_of(exact, units);
    return {multiples.scale * units.scale, multiples.offset * units.offset};
  }

  void store(Bytes codes, PerPart<MutableBytes> out) const override {
    for_each_tile(codes.size(), [&](size_t first, size_t count) {
      TileScales scales = tiles_[first / kTileWeights];
      const bool has_multiples = layout_.groups_in_block > 1;
      for (size_t at = 0; at < count / group_size; ++at) {
        const size_t group = first / group_size + at;
        const Spacing stored =
            has_multiples ? multiples_of(groups[group], units_of(group)) : groups[group];
        (has_multiples ? scales.multiple : scales.unit)[at] = stored.scale;
        (has_multiples ? scales.offset_multiple : scales.offset_unit)[at] = stored.offset;
      }
      codec_.store_tile(codes.subspan(first, count), scales,
                        out[kValues].subspan(codec_.tile_bytes(first), codec_.tile_bytes(count)));
    });
  }

 private:
  static float as_f16(float value) {
    return round_to(FloatType::F16, std::clamp(value, -kLargestF16, kLargestF16));
  }

  Spacing units_of(size_t group) const {
    const TileScales& tile = tiles_[group * group_size / kTileWeights];
    const size_t block = group * group_size % kTileWeights / codec_.type_.codes.block_weights;
    return {tile.unit[block], tile.offset_unit[block]};
  }

  Spacing multiples_of(Spacing spacing, Spacing units) const {
    const GridSearch& search = codec_.type_.search;
    const auto multiple = [&](float value, float unit, float least) {
      return unit == 0 ? 0 : std::clamp(std::rint(value / unit), least, search.most_multiple);
    };
    return {multiple(spacing.scale, units.scale, search.least_multiple),
            multiple(spacing.offset, units.offset, 0)};
  }

  const BlockCodec& codec_;
  const GroupLayout& layout_;
  std::vector<TileScales> tiles_;
};

std::unique_ptr<FittedRows> BlockCodec::fit_rows(const PlainChunk& rows) const {
  return std::make_unique<Fitted>(*this, rows);
}

bool BlockCodec::encode(const PlainChunk& chunk, Method method, PerPart<MutableBytes> out,
                        Scratch& /*scratch*/) const {
  method = method_for(method);
  bool all_fit = true;
  TileFloats room;
  for_each_tile(chunk.weights.size(), [&](size_t first, size_t count) {
    const float* importance =
        method == Method::Mse ? importance_of(chunk, {first, count}, room) : nullptr;
    all_fit &= encode_tile(chunk.weights.subspan(first, count), importance, method,
                           out[kValues].subspan(tile_bytes(first), tile_bytes(count)));
  });
  return all_fit;
}

BlockCodec::Grids BlockCodec::load(Bytes blocks, MutableBytes codes) const {
  unpack_fields(blocks.data(), type_.codes, codes);
  TileScales scales;
  load_units(blocks, scales);
  const size_t in_block = type_.groups.groups_in_block;
  for (size_t at = 0, group = 0; in_block > 1 && at < blocks.size();
       at += type_.codes.block_bytes) {
    load_multiples(&blocks[at], &scales.multiple[group], &scales.offset_multiple[group]);
    group += in_block;
  }
  return grids_of(scales, codes.size());
}

void BlockCodec::scale(Bytes codes, const Grids& grids, float* out) const {
  scale_levels(codes, type_.groups.group, type_.groups.levels, grids.scale.data(),
               type_.groups.has_offset ? grids.offset.data() : nullptr, out);
}

void BlockCodec::decode(const StoredChunk& chunk, std::span<float> out,
                        Scratch& /*scratch*/) const {
  for_each_tile(out.size(), [&](size_t first, size_t count) {
    TileCodes room;
    const MutableBytes codes(room.data(), count);
    scale(codes, load(chunk.parts[kValues].subspan(tile_bytes(first), tile_bytes(count)), codes),
          &out[first]);
  });
}

// Our search leaves every code the nearest for the stored scales. Other tools round before they
// have settled the scales, which can leave a code at the next level.
bool BlockCodec::is_plausible(Weights originals, Weights decoded, Bytes codes, const Grids& grids,
                              bool exactly) const {
  TileCodes nearest;
  round(originals, grids, nearest.data());
  if (exactly) return std::equal(codes.begin(), codes.end(), nearest.begin());
  TileFloats best;
  scale({nearest.data(), codes.size()}, grids, best.data());
  const auto* const table = type_.groups.levels.table;
  const float widest_step = table == nullptr ? 1 : static_cast<float>((*table)[15] - (*table)[14]);
  // A subnormal unit is coarse, and its error grows with the level.
  const float coarseness = 256 * kSmallestF16;
  for (size_t at = 0; at < codes.size(); ++at) {
    if (codes[at] == nearest[at]) continue;
    const float step = std::abs(grids.scale[at / type_.groups.group] * widest_step);
    const float excess = std::abs(originals[at] - decoded[at]) - std::abs(originals[at] - best[at]);
    if (!(excess <= 1.5F * step + coarseness)) return false;
  }
  return true;
}

Deviation BlockCodec::compare(const StoredChunk& chunk, Weights originals, Maker maker,
                              Scratch& scratch) const {
  Deviation deviation;
  for_each_tile(originals.size(), [&](size_t first, size_t count) {
    const Weights weights = originals.subspan(first, count);
    const Bytes stored = chunk.parts[kValues].subspan(tile_bytes(first), tile_bytes(count));
    TileCodes room;
    const MutableBytes codes(room.data(), count);
    const Grids grids = load(stored, codes);
    TileFloats decoded;
    scale(codes, grids, decoded.data());
    deviation += deviation_of(weights, decoded);
    if (maker.method == Method::MinMax) {
      // Its codes come from scales that were not yet rounded, so only doing it again can tell.
      const MutableBytes again = scratch.codes.take(stored.size());
      deviation.foreign_code |= !encode_tile(weights, nullptr, Method::MinMax, again) ||
                                !std::ranges::equal(again, stored);
    } else {
      deviation.foreign_code |=
          !range_of(weights).within(largest_weight()) ||
          !is_plausible(weights, decoded, codes, grids, maker.method.has_value());
    }
  });
  const auto* const table = type_.groups.levels.table;
  const bool has_zero =
      !type_.groups.has_offset && (table == nullptr || std::ranges::contains(*table, 0));
  deviation.lost_zero &= has_zero;
  return deviation;
}

}  // namespace tbq
