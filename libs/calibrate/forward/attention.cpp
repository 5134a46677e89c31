#include "calibrate/forward/attention.hpp"

#include <numeric>

#include "engine/parallel.hpp"
#include "kernels/narrow.hpp"

namespace tbq {
namespace {

constexpr size_t kQueriesAtOnce = 64;
// Cached keys lie in pages of this many positions, so that only those in use are read.
constexpr size_t kKeysInPage = 64;

}  // namespace

Attention::Attention(const Decoder& decoder, size_t longest_sequence) : decoder_(decoder) {
  for (const auto& [frequencies, gain] : decoder.ropes) {
    std::vector<float>& turns = turns_.emplace_back();
    for (size_t position = 0; position < longest_sequence; ++position) {
      const auto steps = static_cast<float>(position);
      for (const float frequency : frequencies) turns.push_back(gain * std::cos(steps * frequency));
      for (const float frequency : frequencies) turns.push_back(gain * std::sin(steps * frequency));
    }
  }
}

void Attention::for_each_group(size_t sequences,
                               const std::function<void(size_t, size_t)>& body) const {
  const size_t groups = decoder_.key_heads;
  in_parallel(sequences * groups, [&](size_t index) { body(index / groups, index % groups); });
}

Attention::Group Attention::prepare(const Heads& heads, size_t key_head, MatrixView projected,
                                    MatrixView out, size_t start) const {
  const size_t size = decoder_.head_size;
  const size_t shared = decoder_.query_size() / decoder_.key_heads;
  const size_t keys_at = decoder_.query_size() + key_head * size;
  const Group group = {projected.some_columns(key_head * shared, shared),
                       projected.some_columns(keys_at, size),
                       projected.some_columns(keys_at + decoder_.key_size(), size),
                       out.some_columns(key_head * shared, shared)};
  const size_t rope = decoder_.layers[heads.layer].rope;
  const size_t pairs = decoder_.ropes[rope].frequencies.size();
  for (size_t row = 0; row < projected.rows; ++row) {
    const float* const cosines = &turns_[rope][(start + row) * 2 * pairs];
    const auto turn = [&](std::span<float> head, const std::vector<float>& gains) {
      if (!gains.empty()) normalize(head, gains, decoder_.epsilon, head);
      rotate(head.data(), {cosines, pairs}, cosines + pairs);
    };
    turn(group.keys[row], heads.key_gains);
    for (size_t at = 0; at < shared; at += size) {
      turn(group.queries[row].subspan(at, size), heads.query_gains);
    }
  }
  return group;
}

size_t Attention::first_seen(const Heads& heads, size_t position) const {
  return position + 1 - std::min(position + 1, decoder_.layers[heads.layer].window);
}

void Attention::scores_to_shares(std::span<float> scores) const {
  scale_and_cap(scores, decoder_.attention_scale, decoder_.attention_cap);
  softmax(scores);
}

void WholeSequences::mix(const Heads& heads, MatrixView projected, MatrixView out) {
  std::vector<size_t> starts(lengths.size());
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), size_t{0});
  const size_t size = decoder_.head_size;
  for_each_group(lengths.size(), [&](size_t sequence, size_t key_head) {
    thread_local Matrix score_memory, mixed_memory;
    const size_t length = lengths[sequence];
    const Group group = prepare(heads, key_head, projected.some_rows(starts[sequence], length),
                                out.some_rows(starts[sequence], length), 0);
    for (size_t first = 0; first < length; first += kQueriesAtOnce) {
      const size_t count = std::min(kQueriesAtOnce, length - first);
      const size_t earliest = first_seen(heads, first);
      const size_t seen = first + count - earliest;
      const MatrixView scores = score_memory.take(count, seen);
      const MatrixView mixed = mixed_memory.take(count, group.queries.columns);
      for (size_t at = 0; at < mixed.columns; at += size) {
        multiply(group.queries.some_rows(first, count).some_columns(at, size),
                 group.keys.some_rows(earliest, seen), scores, Transpose::Right);
        for (size_t row = 0; row < count; ++row) {
          const size_t begin = first_seen(heads, first + row) - earliest;
          const size_t end = first + row + 1 - earliest;
          std::ranges::fill(scores[row].first(begin), 0.0F);
          std::ranges::fill(scores[row].subspan(end), 0.0F);
          scores_to_shares(scores[row].subspan(begin, end - begin));
        }
        multiply(scores, group.values.some_rows(earliest, seen), mixed.some_columns(at, size));
      }
      for (size_t row = 0; row < count; ++row) put_row(group.out, first + row, mixed[row]);
    }
  });
}

NextTokens::NextTokens(const Decoder& decoder, size_t sequences, size_t length)
    : Attention(decoder, length),
      sequences_(sequences),
      length_(round_up(length, kKeysInPage)),
      cache_(memory_.take(bytes(decoder, sequences, length) / sizeof(uint16_t)).data()) {}

uint64_t NextTokens::bytes(const Decoder& decoder, size_t sequences, size_t length) {
  return decoder.layers.size() * sequences * round_up(length, kKeysInPage) * 2 *
         decoder.key_size() * sizeof(uint16_t);
}

void NextTokens::mix(const Heads& heads, MatrixView projected, MatrixView out) {
  const size_t size = decoder_.head_size;
  for_each_group(projected.rows, [&](size_t sequence, size_t key_head) {
    thread_local Buffer<float> floats;
    const Group group = prepare(heads, key_head, projected.some_rows(sequence, 1),
                                out.some_rows(sequence, 1), position);
    const size_t number = (heads.layer * sequences_ + sequence) * decoder_.key_heads + key_head;
    uint16_t* const values = cache_ + number * 2 * length_ * size;
    uint16_t* const keys = values + length_ * size;
    narrow(FloatType::BF16, group.values[0], reinterpret_cast<uint8_t*>(values + position * size));
    // Within a page, each row holds one coordinate of its keys.
    uint16_t* const page = keys + position / kKeysInPage * kKeysInPage * size;
    if (position % kKeysInPage == 0) std::fill_n(page, kKeysInPage * size, 0);
    for (size_t at = 0; at < size; ++at) {
      page[at * kKeysInPage + position % kKeysInPage] =
          half_bits(FloatType::BF16, round_mantissa(group.keys[0][at], 16));
    }

    const std::span<float> room = floats.take(length_ + group.queries.columns);
    const std::span<float> mixed = room.subspan(length_);
    const size_t earliest = first_seen(heads, position);
    for (size_t at = 0; at < mixed.size(); at += size) {
      for (size_t first = 0; first <= position; first += kKeysInPage) {
        sum_rows(group.queries[0].subspan(at, size), keys + first * size, kKeysInPage,
                 room.subspan(first, kKeysInPage));
      }
      const std::span<float> scores = room.subspan(earliest, position + 1 - earliest);
      scores_to_shares(scores);
      sum_rows(scores, values + earliest * size, size, mixed.subspan(at, size));
    }
    put_row(group.out, 0, mixed);
  });
}

}  // namespace tbq
