#pragma once

#include "calibrate/forward/decoder.hpp"
#include "formats/checkpoint/config.hpp"

namespace tbq {

// Sets the decoder's ropes, and shortens its sequences to where those would change.
void read_ropes(Decoder& decoder, const checkpoint::Config& config, std::string_view model_type);

}  // namespace tbq
