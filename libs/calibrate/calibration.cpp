#include "calibrate/calibration.hpp"

#include <set>

#include "base/text.hpp"
#include "calibrate/two_streams.hpp"

namespace tbq {
namespace {

constexpr const char* kUseMse = "use --method mse";

std::set<size_t> tensors_in_layers(const Decoder& decoder) {
  std::set<size_t> tensors;
  for (const Decoder::Layer& layer : decoder.layers) {
    for (const Decoder::Half* half : {&layer.attention, &layer.mlp}) {
      for (const Decoder::Projection& input : half->inputs) tensors.insert(input.tensor);
      tensors.insert(half->output.tensor);
    }
  }
  return tensors;
}

// As with N:M sparsity, where every run of M has some zeros. Empty rows say nothing.
bool is_pruned(Weights weights, size_t columns) {
  for (const size_t run : {4U, 8U, 16U, 32U}) {
    bool any = false;
    bool all = columns % run == 0;
    for (size_t at = 0; all && at < weights.size(); at += run) {
      const auto zeros = static_cast<size_t>(std::ranges::count(weights.subspan(at, run), 0.0F));
      all = zeros >= std::max<size_t>(run / 8, 1);
      any |= zeros < run;
    }
    if (all && any) return true;
  }
  return false;
}

// BF16's own rounding is as coarse as that of 8-bit codes.
FloatType product_type(const Plan& plan) {
  const bool any_coarse = std::ranges::any_of(plan.tensors, [](const PlannedTensor& planned) {
    return planned.tensor.method == Method::Calibrated &&
           (planned.tensor.encoding().bits < 8 || !planned.candidates.empty());
  });
  return any_coarse ? fastest_type() : FloatType::F32;
}

}  // namespace

Calibration::Calibration(const Model& source, const TextChoice& choice)
    : source_(source), decoder_(source, kUseMse), weights_(source), text_(decoder_, choice) {
  require_dense();
}

bool Calibration::would_help(const Model& source, const Plan& plan) {
  const auto is_coarse = [](const PlannedTensor& planned) {
    const Codec& codec = *planned.tensor.codec;
    return codec.method_for(Method::Calibrated) == Method::Calibrated && codec.encoding().bits < 8;
  };
  return Decoder::may_run(source) && std::ranges::any_of(plan.tensors, is_coarse);
}

void Calibration::require_dense() const {
  constexpr size_t kRowsSeen = 16;
  for (const size_t index : tensors_in_layers(decoder_)) {
    const Tensor& tensor = source_.tensors[index];
    std::vector<float> weights(std::min(kRowsSeen * tensor.columns, tensor.count));
    weights_.read(index, 0, weights);
    if (!is_pruned(weights, tensor.columns)) continue;
    fail(source_.path,
         "tensor " + in_quotes(tensor.name) + " is pruned, and calibration would fill in its zeros",
         kUseMse);
  }
}

void Calibration::narrow_down(Plan& plan) const {
  std::set<size_t> multiplied = tensors_in_layers(decoder_);
  multiplied.insert(decoder_.head.tensor);
  bool any = false;
  for (PlannedTensor& planned : plan.tensors) {
    Tensor& tensor = planned.tensor;
    if (tensor.method != Method::Calibrated) continue;
    if (multiplied.contains(planned.view.slices.front().tensor)) {
      any = true;
    } else {
      tensor.method = tensor.codec->method_for(Method::Mse);
    }
  }
  if (!any) fail(source_.path, "no tensor has a type that can be calibrated", kUseMse);
}

Cost Calibration::cost(const Plan& plan) const {
  Cost cost = text_.cost().then(TwoStreams::cost(decoder_, plan, text_.size(), product_type(plan)));
  if (!plan.recipe->max_size.empty()) cost.work += work_of_input_squares(decoder_, text_.size());
  return cost;
}

InputSquares Calibration::measure_inputs(Meter& meter) {
  text_.fill(weights_, meter);
  return measure_input_squares(decoder_, weights_, text_, meter);
}

void Calibration::run(const Plan& plan, Spool& spool, Meter& meter) {
  text_.fill(weights_, meter);
  TwoStreams(decoder_, weights_, text_, plan, spool, product_type(plan)).run(meter);
  spool.finish();
}

}  // namespace tbq
