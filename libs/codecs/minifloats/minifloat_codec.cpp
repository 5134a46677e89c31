#include "codecs/minifloats/minifloat_codec.hpp"

#include <algorithm>

namespace tbq {

uint64_t MinifloatCodec::chunk_weights(Dimensions tensor) const {
  return std::max<uint64_t>(kChunkWeights / tensor.columns, 1) * tensor.columns;
}

PerPart<uint64_t> MinifloatCodec::bytes(Dimensions /*tensor*/, uint64_t weights) const {
  return {weights / (8 / type_.bits), weights / encoding().group_size * scale_bytes_};
}

float MinifloatCodec::largest_weight() const {
  return encoding().float_type == FloatType::F16 ? kLargestF16 : 1e38F;
}

template <class Visit>
void MinifloatCodec::for_each_run(Dimensions tensor, size_t weights, Weights scales,
                                  const Visit& visit) const {
  const size_t size = rows_share_scales() ? tensor.columns : weights;
  for (size_t first = 0; first < weights; first += size) visit(first, size, scales.data());
}

bool MinifloatCodec::encode(const PlainChunk& chunk, Method method, PerPart<MutableBytes> out,
                            Scratch& scratch) const {
  const size_t group = encoding().group_size;
  const size_t groups = chunk.weights.size() / group;
  const std::span<float> room = scratch.floats.take(4 * groups);
  const std::span<float> peaks = room.first(groups), best = room.subspan(groups, groups),
                         first = room.subspan(2 * groups, groups), tried = room.last(groups);
  find_peaks(chunk.weights, group, peaks.data());
  if (!range_of(peaks).within(largest_weight())) return false;
  propose(peaks, 0, best);
  if (trials(method) > 1) {
    std::vector<uint32_t> least(groups), errors(groups);
    std::ranges::copy(best, first.begin());
    const auto measure = [&](Weights scales, std::span<uint32_t> sums) {
      const size_t run = chunk.importance.empty() ? chunk.weights.size() : chunk.tensor.columns;
      for (size_t at = 0; at < chunk.weights.size(); at += run) {
        measure_minifloats(chunk.weights.subspan(at, run), group, &scales[at / group],
                           &first[at / group], type_, &sums[at / group], chunk.importance.data());
      }
    };
    measure(first, least);
    for (unsigned trial = 1; trial < trials_; ++trial) {
      propose(peaks, trial, tried);
      measure(tried, errors);
      for (size_t index = 0; index < groups; ++index) {
        const float scale = tried[index], old = best[index];
        best[index] = errors[index] < least[index] ? scale : old;
        least[index] = std::min(least[index], errors[index]);
      }
    }
  }
  store_scales(best, out[kScales].data());
  store_codes(chunk, best, method, out[kValues], scratch);
  return true;
}

void MinifloatCodec::round(Dimensions tensor, Weights weights, Weights scales, Method method,
                           uint8_t* codes) const {
  // Only FP8's scales have the model's type, which llm-compressor then divides in.
  const bool is_coarse = method == Method::MinMax && type_.bits == 8 && scale_bytes_ == 2;
  const unsigned dropped = !is_coarse ? 0 : encoding().float_type == FloatType::F16 ? 13 : 16;
  for_each_run(tensor, weights.size(), scales, [&](size_t first, size_t count, const float* own) {
    round_to_minifloats(weights.subspan(first, count), encoding().group_size, own, type_, dropped,
                        codes + first);
  });
}

void MinifloatCodec::store_codes(const PlainChunk& chunk, Weights scales, Method method,
                                 MutableBytes out, Scratch& scratch) const {
  const MutableBytes codes = type_.bits == 8 ? out : scratch.codes.take(chunk.weights.size());
  round(chunk.tensor, chunk.weights, scales, method, codes.data());
  if (type_.bits != 8) pack(codes, type_.bits, Signedness::Unsigned, out.data());
}

Weights MinifloatCodec::scales_of(const StoredChunk& chunk, Scratch& scratch) const {
  const std::span<float> scales = scratch.floats.take(chunk.parts[kScales].size() / scale_bytes_);
  load_scales(chunk.parts[kScales], scales);
  return scales;
}

Bytes MinifloatCodec::codes_of(const StoredChunk& chunk, MutableBytes room) const {
  if (type_.bits == 8) return chunk.parts[kValues];
  unpack(chunk.parts[kValues].data(), type_.bits, Signedness::Unsigned, room);
  return room;
}

void MinifloatCodec::decode(const StoredChunk& chunk, std::span<float> out,
                            Scratch& scratch) const {
  const Bytes codes = codes_of(chunk, scratch.codes.take(out.size()));
  for_each_run(chunk.tensor, out.size(), scales_of(chunk, scratch),
               [&](size_t first, size_t count, const float* scales) {
                 scale_minifloats(codes.subspan(first, count), encoding().group_size, scales, type_,
                                  &out[first]);
               });
}

// Each code must be one that either method rounds its weight to.
Deviation MinifloatCodec::compare(const StoredChunk& chunk, Weights originals, Maker /*maker*/,
                                  Scratch& scratch) const {
  const size_t count = originals.size();
  const std::span<float> decoded = scratch.weights.take(count);
  decode(chunk, decoded, scratch);
  Deviation deviation = deviation_of(originals, decoded);
  const MutableBytes room = scratch.codes.take(3 * count);
  const Bytes codes = codes_of(chunk, room.first(count));
  const Weights scales = scales_of(chunk, scratch);
  uint8_t* const nearest = &room[count];
  uint8_t* const coarse = &room[2 * count];
  round(chunk.tensor, originals, scales, Method::Mse, nearest);
  round(chunk.tensor, originals, scales, Method::MinMax, coarse);
  const auto size_bits = static_cast<uint8_t>((1U << (type_.bits - 1)) - 1);
  uint8_t is_foreign = 0;
  for (size_t at = 0; at < count; ++at) {
    const bool are_zeros = ((codes[at] | nearest[at]) & size_bits) == 0;
    is_foreign |= static_cast<uint8_t>(std::min(codes[at] ^ nearest[at], codes[at] ^ coarse[at]) *
                                       (are_zeros ? 0 : 1));
  }
  deviation.foreign_code = is_foreign != 0;
  return deviation;
}

}  // namespace tbq
