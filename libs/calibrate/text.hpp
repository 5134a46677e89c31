// The text that a model is run on.
#pragma once

#include "base/meter.hpp"
#include "calibrate/cost.hpp"
#include "calibrate/forward/network.hpp"
#include "model/token_text.hpp"

namespace tbq {

class ModelText {
 public:
  // Throws for ids outside the vocabulary. The arguments must outlive this.
  ModelText(const Decoder& decoder, const TextChoice& choice);

  size_t size() const { return size_; }
  // Of fill().
  Cost cost() const;
  // Takes the file's tokens, or lets the model write some, unless that has been done.
  void fill(const WeightReader& weights, Meter& meter);

  const TokenText& tokens() const { return text_; }
  // Calls body(attention, first token, count) for runs of whole sequences.
  void for_each_batch(const std::function<void(Attention&, size_t, size_t)>& body);

 private:
  void sample(const WeightReader& weights, Meter& meter);
  void take_from_file();

  const Decoder& decoder_;
  const TextChoice& choice_;
  size_t size_;
  size_t sampled_length_;
  TokenText text_;
  std::optional<WholeSequences> attention_;
};

}  // namespace tbq
