#include "codecs/codec.hpp"

#include <stdexcept>

#include "codecs/fitted_rows.hpp"

namespace tbq {

std::unique_ptr<FittedRows> Codec::fit_rows(const PlainChunk& /*rows*/) const {
  throw std::logic_error(name() + " cannot be calibrated");
}

}  // namespace tbq
