// A tensor's name and shape do not say whether its module is a Linear, nor whether the model's
// code can do without the module's .weight. Both are known only from loading the result, so this
// is a list of what tests/transformers_test.py loads.
#pragma once

#include "formats/model.hpp"

namespace re2 {
class RE2;
}

namespace tbq {

// Matches the whole name of each weight to quantize. Throws for a model type that is not listed.
const re2::RE2& linear_weights_of(const Model& model);

}  // namespace tbq
