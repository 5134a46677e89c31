#include "codecs/integers.hpp"

#include <algorithm>

#include "codecs/fitted_rows.hpp"
#include "codecs/wide_groups.hpp"
#include "kernels/search.hpp"
#include "kernels/widen.hpp"

namespace tbq {
namespace {

class IntegerCodec final : public Codec {
 public:
  IntegerCodec(IntegerType integers, uint64_t group_size, Packing packing)
      : Codec({"int" + std::to_string(integers.bits), Encoding::Kind::Quantized,
               integers.scale_type, integers.bits, integers.asymmetric, group_size}),
        integers_(integers),
        in_rows_(packing == Packing::Rows),
        per_word_(32 / integers.bits),
        stored_as_(in_rows_ || integers.asymmetric ? Signedness::Unsigned
                                                   : Signedness::TwosComplement) {}

  uint64_t chunk_weights(Dimensions tensor) const override {
    const uint64_t size = unit(tensor);
    return size > kChunkWeights && !in_rows_ ? kChunkWeights
                                             : std::max<uint64_t>(kChunkWeights / size, 1) * size;
  }

  PerPart<uint64_t> bytes(Dimensions tensor, uint64_t weights) const override {
    const uint64_t groups = ceil_div(weights, group(tensor));
    PerPart<uint64_t> sizes = {ceil_div(weights, 8 / integers_.bits),
                               multiply_sizes(groups, size_of(integers_.scale_type)), groups};
    if (in_rows_) {
      const uint64_t rows = weights / tensor.columns;
      sizes[kValues] = multiply_sizes(rows, row_bytes(tensor));
      sizes[kZeroPoints] = multiply_sizes(ceil_div(rows, per_word_), groups_in_row(tensor) * 4);
    }
    if (!integers_.asymmetric) sizes[kZeroPoints] = 0;
    return sizes;
  }

  uint64_t context_start(Dimensions tensor, uint64_t first) const override {
    return first - first % group(tensor);
  }

  Method method_for(Method asked) const override {
    return in_rows_ ? asked : Codec::method_for(asked);
  }
  float largest_weight() const override { return tbq::largest_weight(integers_); }

  std::unique_ptr<FittedRows> fit_rows(const PlainChunk& rows) const override {
    return std::make_unique<Fitted>(*this, rows);
  }

  std::unique_ptr<Survey> survey(Dimensions tensor, Method method) const override {
    if (!has_wide_groups(tensor)) return nullptr;
    return survey_wide_groups(
        integers_, group(tensor), tensor.count, method,
        [this, tensor](Bytes codes, std::span<const Grid> grids, PerPart<MutableBytes> out) {
          pack(codes, integers_.bits, stored_as_, out[kValues].data());
          store_grids(tensor, grids, out);
        });
  }

  bool encode(const PlainChunk& chunk, Method method, PerPart<MutableBytes> out,
              Scratch& scratch) const override {
    const size_t size = group(chunk.tensor);
    const std::span<Grid> grids = scratch.grids.take(ceil_div(chunk.weights.size(), size));
    uint8_t* const codes = scratch.codes.take(chunk.weights.size()).data();
    if (pads_rows(chunk.tensor)) std::ranges::fill(out[kValues], 0);
    bool all_fit = true;
    for_each_unpadded(
        chunk.tensor, chunk.weights.size(), [&](size_t at, size_t count, size_t byte) {
          all_fit &= quantize(chunk.weights.subspan(at, count), size, integers_, method,
                              {&grids[at / size], &out[kValues][byte], stored_as_, codes});
        });
    if (all_fit) store_grids(chunk.tensor, grids, out);
    return all_fit;
  }

  void decode(const StoredChunk& chunk, std::span<float> out, Scratch& scratch) const override {
    unpack_runs(chunk, scratch, [&](size_t at, Bytes codes, const Grid* grids) {
      tbq::decode(codes, group(chunk.tensor), grids, &out[at]);
    });
  }

  // Each code must be the one nearest to its weight. Error figures alone could not tell one
  // fine-tune from another.
  Deviation compare(const StoredChunk& chunk, Weights originals, Maker maker,
                    Scratch& scratch) const override {
    const Tolerance tolerance = {
        maker.is_us ? 0.501F : 1.5F,  // Other tools may divide in 16 bits.
        maker.method == Method::MinMax ? 3.0F : std::numeric_limits<float>::max()};
    Deviation deviation;
    unpack_runs(chunk, scratch, [&](size_t at, Bytes codes, const Grid* grids) {
      deviation += tbq::compare(originals.subspan(at, codes.size()), codes.data(),
                                group(chunk.tensor), grids, integers_, tolerance);
    });
    return deviation;
  }

 private:
  class Fitted final : public FittedRows {
   public:
    Fitted(const IntegerCodec& codec, const PlainChunk& rows)
        : codec_(codec), tensor_(rows.tensor) {
      IntegerType integers = codec.integers_;
      integers.weighs_extremes = false;  // Importance knows better.
      group_size = codec.group(tensor_);
      levels.count = integers.largest_code() + 1;
      const Search search(integers, group_size);
      Residuals residuals;
      for (size_t at = 0; at < rows.weights.size(); at += group_size) {
        const Weights weights = rows.weights.subspan(at, group_size);
        const TrialGrids candidates = search.propose(range_of(weights));
        measure_residuals(weights, candidates, integers, residuals,
                          &rows.importance[at % tensor_.columns]);
        const Grid grid = search.pick(candidates, residuals);
        groups.push_back({grid.scale, grid.scale * grid.zero});
        zeros_.push_back(grid.zero);
      }
    }

    Spacing stretched(size_t group, float factor) const override {
      const float exact = groups[group].scale * factor;
      if (exact < smallest_positive_scale(codec_.integers_) ||
          exact * levels.highest() > codec_.largest_weight()) {
        return groups[group];
      }
      const float scale = round_to(codec_.integers_.scale_type, exact);
      return {scale, scale * zeros_[group]};
    }

    void store(Bytes codes, PerPart<MutableBytes> out) const override {
      std::ranges::fill(out[kValues], 0);
      codec_.for_each_unpadded(tensor_, codes.size(), [&](size_t at, size_t count, size_t byte) {
        pack(codes.subspan(at, count), codec_.integers_.bits, codec_.stored_as_,
             &out[kValues][byte]);
      });
      std::vector<Grid> grids(groups.size());
      for (size_t group = 0; group < grids.size(); ++group) {
        grids[group] = {groups[group].scale, zeros_[group]};
      }
      codec_.store_grids(tensor_, grids, out);
    }

   private:
    const IntegerCodec& codec_;
    Dimensions tensor_;
    std::vector<float> zeros_;
  };

  uint64_t group(Dimensions tensor) const {
    const uint64_t all = std::max<uint64_t>(tensor.count, 1);
    return encoding().group_size == 0 ? all : std::min(encoding().group_size, all);
  }

  // The fewest weights that end on a group and share no byte with what follows.
  uint64_t unit(Dimensions tensor) const {
    if (in_rows_) return tensor.columns * (integers_.asymmetric ? per_word_ : 1);
    return multiply_sizes(group(tensor), 1 + group(tensor) % 2);
  }

  bool has_wide_groups(Dimensions tensor) const {
    return !in_rows_ && std::min(unit(tensor), tensor.count) > kChunkWeights;
  }
  bool pads_rows(Dimensions tensor) const { return in_rows_ && tensor.columns % per_word_ != 0; }
  uint64_t row_bytes(Dimensions tensor) const { return ceil_div(tensor.columns, per_word_) * 4; }
  uint64_t groups_in_row(Dimensions tensor) const {
    return ceil_div(tensor.columns, group(tensor));
  }

  // Calls visit(first code, count, first byte) for each stretch of a chunk without padding.
  template <class Visit>
  void for_each_unpadded(Dimensions tensor, size_t codes, const Visit& visit) const {
    if (!pads_rows(tensor)) return visit(0, codes, 0);
    for (size_t row = 0; row < codes / tensor.columns; ++row) {
      visit(row * tensor.columns, tensor.columns, row * row_bytes(tensor));
    }
  }

  // Where in its chunk a group's zero-point starts.
  size_t zero_point_bit(size_t index, size_t per_row) const {
    if (!in_rows_) return index * 8;
    const size_t row = index / per_row;
    return (row / per_word_ * per_row + index % per_row) * 32 + row % per_word_ * integers_.bits;
  }

  void store_grids(Dimensions tensor, std::span<const Grid> grids,
                   PerPart<MutableBytes> out) const {
    const FloatType type = integers_.scale_type;
    uint8_t* const scales = out[kScales].data();
    for (size_t index = 0; index < grids.size(); ++index) {
      if (type == FloatType::F32) {
        store(scales + 4 * index, grids[index].scale);
      } else {
        store(scales + 2 * index, half_bits(type, grids[index].scale));
      }
    }
    if (!integers_.asymmetric) return;
    std::ranges::fill(out[kZeroPoints], 0);
    const size_t per_row = groups_in_row(tensor);
    for (size_t index = 0; index < grids.size(); ++index) {
      const size_t bit = zero_point_bit(index, per_row);
      const auto zero = static_cast<unsigned>(grids[index].zero);
      out[kZeroPoints][bit / 8] |= static_cast<uint8_t>(zero << bit % 8);
    }
  }

  const Grid* load_grids(const StoredChunk& chunk, Scratch& scratch) const {
    const size_t count = chunk.parts[kScales].size() / size_of(integers_.scale_type);
    const std::span<float> scales = scratch.floats.take(count);
    const std::span<Grid> grids = scratch.grids.take(count);
    widen(integers_.scale_type, chunk.parts[kScales], scales);
    const unsigned mask = in_rows_ ? integers_.largest_code() : 0xFF;
    const size_t per_row = groups_in_row(chunk.tensor);
    for (size_t index = 0; index < count; ++index) {
      unsigned zero = integers_.middle_code();
      if (integers_.asymmetric) {
        const size_t bit = zero_point_bit(index, per_row);
        zero = static_cast<unsigned>(chunk.parts[kZeroPoints][bit / 8] >> bit % 8) & mask;
      }
      grids[index] = {scales[index], static_cast<float>(zero)};
    }
    return grids.data();
  }

  // Calls visit(first weight in the chunk, codes, grids) for runs that each begin a group or lie
  // inside one.
  template <class Visit>
  void unpack_runs(const StoredChunk& chunk, Scratch& scratch, const Visit& visit) const {
    const MutableBytes codes = scratch.codes.take(chunk.stretch.count);
    for_each_unpadded(chunk.tensor, codes.size(), [&](size_t at, size_t count, size_t byte) {
      unpack(&chunk.parts[kValues][byte], integers_.bits, stored_as_, codes.subspan(at, count));
    });
    const Grid* grids = load_grids(chunk, scratch);
    if (!has_wide_groups(chunk.tensor)) return visit(0, codes, grids);
    for_each_group(group(chunk.tensor), chunk.stretch, [&](uint64_t, size_t at, size_t count) {
      visit(at, codes.subspan(at, count), grids++);
    });
  }

  IntegerType integers_;
  bool in_rows_;
  size_t per_word_;
  Signedness stored_as_;
};

}  // namespace

CodecPtr integer_codec(IntegerType integers, uint64_t group_size, Packing packing) {
  return std::make_shared<IntegerCodec>(integers, group_size, packing);
}

}  // namespace tbq
