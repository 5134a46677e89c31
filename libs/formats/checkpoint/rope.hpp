// Rotary position embeddings, from each of transformers' spellings.
#pragma once

#include "formats/checkpoint/config.hpp"

namespace tbq::checkpoint {

// With "rope_type", "rope_theta", "factor" and "original_max_position_embeddings" filled in.
// Where sliding layers have a rope of their own, this is that of the others.
Config rope_parameters(const Config& config, bool has_two_kinds);
double sliding_rope_theta(const Config& config);

// What each frequency is divided by.
std::vector<float> llama3_divisors(const Config& rope, uint64_t pairs);

// What sines and cosines are multiplied by.
double plain_yarn_gain(const Config& rope, double strength = 1);
double yarn_gain(const Config& rope);
double longrope_gain(const Config& rope);

}  // namespace tbq::checkpoint
