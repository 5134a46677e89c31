// The encodings of GGUF, each in the file of its name or of its closest sibling's.
#pragma once

#include "codecs/codec.hpp"

namespace tbq::blocks {

CodecPtr q4_0();
CodecPtr q5_0();
CodecPtr q4_1();
CodecPtr q5_1();
CodecPtr q8_0();
CodecPtr q2_k();
CodecPtr q3_k();
CodecPtr q4_k();
CodecPtr q5_k();
CodecPtr q6_k();
CodecPtr iq4_nl();
CodecPtr iq4_xs();
CodecPtr mxfp4();

}  // namespace tbq::blocks
