// Attention, over whole sequences or for one new token of each.
#pragma once

#include "calibrate/forward/decoder.hpp"
#include "calibrate/matrix.hpp"

namespace tbq {

// What one layer's heads need beside their inputs.
struct Heads {
  size_t layer;
  std::vector<float> query_gains;  // Empty where the heads have no norm.
  std::vector<float> key_gains;
};

class Attention {
 public:
  Attention(const Decoder& decoder, size_t longest_sequence);
  virtual ~Attention() = default;

  // Each row of `projected` holds a token's queries, keys and values, and is overwritten.
  // Runs a parallel loop.
  virtual void mix(const Heads& heads, MatrixView projected, MatrixView out) = 0;

 protected:
  // The columns of one key head, and of the query heads that share it.
  struct Group {
    MatrixView queries;
    MatrixView keys;
    MatrixView values;
    MatrixView out;
  };

  // Calls body(sequence, key head) in parallel.
  void for_each_group(size_t sequences, const std::function<void(size_t, size_t)>& body) const;
  // Normalizes and rotates. The first row has the position `start`.
  Group prepare(const Heads& heads, size_t key_head, MatrixView projected, MatrixView out,
                size_t start) const;
  size_t first_seen(const Heads& heads, size_t position) const;
  void scores_to_shares(std::span<float> scores) const;

  const Decoder& decoder_;

 private:
  // For each rope and position, the cosines and then the sines.
  std::vector<std::vector<float>> turns_;
};

class WholeSequences final : public Attention {
 public:
  using Attention::Attention;

  std::span<const size_t> lengths;  // Of those that the next rows hold.

  void mix(const Heads& heads, MatrixView projected, MatrixView out) override;
};

// Keeps the keys and values of all layers, in BF16.
class NextTokens final : public Attention {
 public:
  NextTokens(const Decoder& decoder, size_t sequences, size_t length);
  static uint64_t bytes(const Decoder& decoder, size_t sequences, size_t length);

  size_t position = 0;

  void mix(const Heads& heads, MatrixView projected, MatrixView out) override;

 private:
  size_t sequences_;
  size_t length_;
  Buffer<uint16_t> memory_;
  uint16_t* cache_;
};

}  // namespace tbq
