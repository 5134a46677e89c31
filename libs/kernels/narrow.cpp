#include "kernels/narrow.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/narrow.cpp"
#include <hwy/foreach_target.h>

#include "kernels/half-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tbq::HWY_NAMESPACE {

HWY_FLATTEN void narrow_floats(FloatType type, std::span<const float> values, uint8_t* out) {
  with_fitting_vectors(values.size(), [&](auto d) HWY_ATTR {
    const hn::Rebind<uint16_t, decltype(d)> halves;
    const auto store_all = [&](const auto& bits_of) HWY_ATTR {
      cover(d, values.size(), [&](size_t at) HWY_ATTR {
        hn::StoreU(hn::TruncateTo(halves, bits_of(hn::LoadU(d, &values[at]))), halves,
                   reinterpret_cast<uint16_t*>(out + 2 * at));
      });
    };
    if (type == FloatType::F16) {
      store_all([&](auto floats) HWY_ATTR { return f16_bits(d, floats); });
    } else {
      store_all([&](auto floats) HWY_ATTR { return without_low_bits<16>(d, floats); });
    }
  });
}

}  // namespace tbq::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tbq {

HWY_EXPORT(narrow_floats);

void narrow(FloatType type, std::span<const float> values, uint8_t* out) {
  if (values.empty()) return;
  if (type == FloatType::F32) {
    std::memcpy(out, values.data(), values.size_bytes());
  } else {
    HWY_DYNAMIC_DISPATCH(narrow_floats)(type, values, out);
  }
}

}  // namespace tbq
#endif
