#include "formats/checkpoint/float_layouts.hpp"

#include <algorithm>
#include <vector>

#include "codecs/minifloats/minifloats.hpp"

namespace tbq::checkpoint {

std::span<const FloatLayout> float_layouts() {
  static const std::vector<FloatLayout> kLayouts = {
      // FP8's error is a fixed share of each weight, which no scale changes by much.
      {.name = "fp8",
       .codec = minifloats::fp8,
       .default_method = Method::MinMax,
       .format = "float-quantized",
       .strategy = "channel",
       .input_strategy = "token"},
      {.name = "fp8-block",
       .codec = [](FloatType type, uint64_t) { return minifloats::fp8_block(type); },
       .default_method = Method::MinMax,
       .format = "float-quantized",
       .strategy = "block",
       .input_strategy = "group",
       .expert_fault = "it takes their scales to be for rows",
       .expert_remedy = "use fp8"},
      // Its search lowers the error by clipping peaks, and that can raise the model's loss.
      {.name = "mxfp4",
       .codec = [](FloatType, uint64_t) { return minifloats::mxfp4(); },
       .default_method = Method::MinMax,
       .format = "mxfp4-pack-quantized",
       .strategy = "group",
       .scale_in_torch = "torch.uint8",
       .scale_in_safetensors = "U8"},
      {.name = "nvfp4",
       .codec = [](FloatType type, uint64_t) { return minifloats::nvfp4(type); },
       .default_method = Method::Mse,
       .format = "nvfp4-pack-quantized",
       .strategy = "tensor_group",
       .scale_in_torch = "torch.float8_e4m3fn",
       .scale_in_safetensors = kFp8Array,
       .expert_fault = "it ignores their global scale",
       .expert_remedy = "use mxfp4 or int4"}};
  return kLayouts;
}

const FloatLayout* float_layout(std::string_view name) {
  const auto found = std::ranges::find(float_layouts(), name, &FloatLayout::name);
  return found == float_layouts().end() ? nullptr : &*found;
}

}  // namespace tbq::checkpoint
