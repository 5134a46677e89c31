#pragma once

#include "calibrate/text.hpp"

namespace tbq {

// For each matrix of the source, the squares of its inputs, column by column, with a mean of 1.
using InputSquares = std::map<size_t, std::vector<float>>;

// On the text's first batch. Runs parallel loops.
InputSquares measure_input_squares(const Decoder& decoder, const WeightReader& weights,
                                   ModelText& text, Meter& meter);
double work_of_input_squares(const Decoder& decoder, size_t tokens);

}  // namespace tbq
