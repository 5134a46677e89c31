// How far a conversion's predictions are from its source's.
#pragma once

#include "engine/resources.hpp"
#include "jobs/events.hpp"
#include "model/token_text.hpp"

namespace tbq {

inline constexpr uint64_t kDefaultEvaluationTokens = 8192;

// Each is a mean over the tokens that another follows in their sequence.
struct Evaluation {
  uint64_t predictions = 0;
  double divergence = 0;  // Kullback-Leibler, in nats.
  double divergence_error = 0;
  double same_top_token = 0;
  double perplexity = 0;
  double source_perplexity = 0;
};

// Without a file, the source writes a text that no calibration has seen.
Evaluation evaluate(const Model& model, const Model& source, TextChoice choice,
                    const Limits& limits, Observer& observer);

}  // namespace tbq
