// The encodings that have no scales.
#pragma once

#include "codecs/codec.hpp"

namespace tbq {

const CodecPtr& float_codec(FloatType type);

// For data that is only listed and copied. Its "weights" are its bytes.
CodecPtr opaque_codec(std::string name, Encoding::Kind kind = Encoding::Kind::Raw);

}  // namespace tbq
