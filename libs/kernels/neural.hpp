// The steps of a transformer between its matrix products. Unlike the other kernels, these may
// differ in their last bits from one kind of CPU to another.
#pragma once

#include <span>

#include "base/bytes.hpp"

namespace tbq {

float dot(std::span<const float> left, std::span<const float> right);
// values = values * kept + added * share. Nothing is added if that is empty.
void blend(std::span<float> values, float kept, std::span<const float> added = {}, float share = 1);

// Divides by the root of the mean square, and multiplies by the gains. `out` may be `values`.
void normalize(std::span<const float> values, std::span<const float> gains, float epsilon,
               std::span<float> out);
// Turns each pair (i, i + cosines.size()).
void rotate(float* head, std::span<const float> cosines, const float* sines);

enum class Activation : uint8_t { Silu, TanhGelu };
// gates = activation(gates) * ups.
void activate(Activation activation, std::span<float> gates, const float* ups);

// values = cap * tanh(values * scale / cap), or just scaled if the cap is 0.
void scale_and_cap(std::span<float> values, float scale, float cap);
// Returns the logarithm of the sum of the values' exponentials.
float softmax(std::span<float> values);

// Sums rows of BF16 numbers, `stride` apart, each times its share.
void sum_rows(std::span<const float> shares, const uint16_t* rows, size_t stride,
              std::span<float> out);

}  // namespace tbq
