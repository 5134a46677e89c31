// Each returns the exit status, and throws what ends the whole command.
#pragma once

#include "terminal/console.hpp"

namespace tbq {

// A single conversion, a batch or a dequantization.
int run_convert(const Arguments& arguments, Console& console);
int run_evaluate(const Arguments& arguments, Console& console);
int run_inspect(const Arguments& arguments, Console& console);
int run_verify(const Arguments& arguments, Console& console);

}  // namespace tbq
