#include "calibrate/two_streams.hpp"

#include <set>

#include "calibrate/solve/panel.hpp"
#include "engine/parallel.hpp"

namespace tbq {
namespace {

// A tied head is also the embedding, where every column's error counts alike.
constexpr float kTiedHeadDamping = 0.3F;
// Products with H or its factor, counted in whole matrices, and what else takes as long.
constexpr uint64_t kProductsInSolving = 6;

// The fewer tokens there are for each column, the less the columns' correlations can be trusted.
Damping damping_for(MatrixView inputs) {
  return {0.05F,
          static_cast<float>(std::min(0.15 + 1.5 * ratio(inputs.columns, inputs.rows), 1.0))};
}

std::map<size_t, size_t> calibrated_tensors(const Plan& plan) {
  std::map<size_t, size_t> tensors;
  for (size_t index = 0; index < plan.tensors.size(); ++index) {
    const PlannedTensor& planned = plan.tensors[index];
    if (planned.tensor.method != Method::Calibrated) continue;
    tensors[planned.view.slices.front().tensor] = index;
  }
  return tensors;
}

// Statistics, the factor, and solving.
double work_of(size_t rows, size_t columns, size_t aims, size_t tokens, FloatType type) {
  return products(tokens, columns * (columns / 2 + aims), type) +
         products(columns / 6 + kProductsInSolving * rows, columns * columns);
}

double work_of(const Decoder::Half& half, size_t tokens, FloatType type) {
  const size_t width = half.output.rows;
  size_t rows = 0;
  for (const Decoder::Projection& input : half.inputs) rows += input.rows;
  return products(2 * tokens, width * (rows + half.output.columns), type) +
         work_of(rows, width, width, tokens, type) +
         work_of(width, half.output.columns, width, tokens, type);
}

double work_of_head(const Decoder& decoder, size_t tokens, FloatType type) {
  return work_of(decoder.vocabulary, decoder.width, decoder.width, tokens, type);
}

}  // namespace

Cost TwoStreams::cost(const Decoder& decoder, const Plan& plan, size_t tokens, FloatType type) {
  const size_t widest = decoder.widest_input();
  Cost cost = {
      .memory = 2 * Matrix::bytes(tokens, decoder.width) + Matrix::bytes(tokens, widest, type) +
                Matrix::bytes(tokens, decoder.width, type) +
                Network::bytes(decoder, std::min(tokens, kBatchTokens), type) +
                2 * Network::held_bytes(decoder, type) + Statistics::bytes(widest, decoder.width),
      .memory_per_thread = Panel::bytes(widest)};
  for (const Decoder::Layer& layer : decoder.layers) {
    cost.work += work_of(layer.attention, tokens, type) + work_of(layer.mlp, tokens, type);
  }
  if (calibrated_tensors(plan).contains(decoder.head.tensor)) {
    cost.work += work_of_head(decoder, tokens, type);
  }
  return cost;
}

TwoStreams::TwoStreams(const Decoder& decoder, const WeightReader& weights, ModelText& text,
                       const Plan& plan, Spool& spool, FloatType type)
    : decoder_(decoder),
      weights_(weights),
      text_(text),
      plan_(plan),
      spool_(spool),
      type_(type),
      planned_(calibrated_tensors(plan)),
      network_(decoder, weights, type),
      original_(original_memory_.take(text.size(), decoder.width)),
      quantized_(quantized_memory_.take(text.size(), decoder.width)),
      aims_(aim_memory_.take(text.size(), decoder.width, type)),
      token_weights_(text.size()) {}

void TwoStreams::run(Meter& meter) {
  network_.embed(text_.tokens().ids, original_);
  network_.embed(text_.tokens().ids, quantized_);
  HeldWeights original_weights, quantized_weights;
  for (size_t number = 0; number < network_.halves(); ++number) {
    meter.begin({"calibrating", number / 2 + 1, decoder_.layers.size()});
    const HalfLayer original = network_.half(number, &original_weights);
    HalfLayer quantized = network_.half(number, &quantized_weights);
    const std::span<Linear> linears = quantized.linears;
    measure_inputs(original.gains, false);
    quantize(linears.first(linears.size() - 1), Aim::Inputs);
    measure_features(original, quantized);
    quantize(linears.last(1), Aim::Outputs);
    advance_quantized(quantized);
    const Decoder::Layer& layer = decoder_.layers[number / 2];
    meter.add(work_of(number % 2 == 0 ? layer.attention : layer.mlp, text_.size(), type_));
  }
  if (!planned_.contains(decoder_.head.tensor)) return;
  meter.begin({"calibrating the head"});
  measure_inputs(network_.final_gains(), decoder_.head.tensor == decoder_.embedding);
  Linear head(weights_, decoder_.head);
  quantize({&head, 1}, Aim::Inputs);
  meter.add(work_of_head(decoder_, text_.size(), type_));
}

void TwoStreams::measure_inputs(Weights gains, bool is_tied_head) {
  inputs_ = input_memory_.take(text_.size(), decoder_.width, type_);
  network_.normalize(quantized_, gains, inputs_);
  if (is_tied_head) return statistics_.measure(inputs_, std::nullopt, {kTiedHeadDamping, 0});
  network_.normalize(original_, gains, aims_);
  statistics_.measure(inputs_, aims_, damping_for(inputs_));
}

// Advances the original stream. The aim is the output that would make the residuals equal, unless
// a norm stands between the two. Tokens count as much as the next norm lets them.
void TwoStreams::measure_features(const HalfLayer& original, const HalfLayer& quantized) {
  inputs_ = input_memory_.take(text_.size(), original.output().where.columns, type_);
  const bool joins_directly = original.output_gains.empty();
  text_.for_each_batch([&](Attention& attention, size_t first, size_t count) {
    const MatrixView outputs = network_.project_back(
        original, network_.features(original, attention, original_.some_rows(first, count)));
    network_.features(quantized, attention, quantized_.some_rows(first, count),
                      inputs_.some_rows(first, count));
    for_each_token(count, [&](size_t row) {
      thread_local Buffer<float> aim_buffer, input_buffer;
      const size_t token = first + row;
      const std::span<float> aim = aim_buffer.take(aims_.columns);
      std::ranges::copy(outputs[row], aim.begin());
      if (joins_directly) {
        blend(aim, 1, original_[token], 1 / decoder_.residual_scale);
        blend(aim, 1, quantized_[token], -1 / decoder_.residual_scale);
      }
      network_.join(original, outputs[row], original_[token]);
      const Weights normalized = joins_directly ? original_[token] : aim;
      float weight = 1 / std::sqrt(dot(normalized, normalized));
      token_weights_[token] = weight = std::isnormal(weight) ? weight : 1;
      blend(aim, weight);
      put_row(aims_, token, aim);
      const std::span<float> input = input_buffer.take(inputs_.columns);
      get_row(inputs_, token, input);
      blend(input, weight);
      put_row(inputs_, token, input);
    });
  });
  statistics_.measure(inputs_, aims_, damping_for(inputs_));
}

void TwoStreams::advance_quantized(const HalfLayer& quantized) {
  text_.for_each_batch([&](Attention& /*attention*/, size_t first, size_t count) {
    const MatrixView outputs = network_.project_back(quantized, inputs_.some_rows(first, count));
    for_each_token(count, [&](size_t row) {
      blend(outputs[row], 1 / token_weights_[first + row]);
      network_.join(quantized, outputs[row], quantized_[first + row]);
    });
  });
}

void TwoStreams::quantize(std::span<Linear> linears, Aim aim) {
  std::set<size_t> indexes;
  for (const Linear& linear : linears) {
    if (planned_.contains(linear.where.tensor)) indexes.insert(planned_.at(linear.where.tensor));
  }
  std::vector<std::pair<size_t, Stretch>> panels;
  const size_t step = Panel::rows_for(inputs_.columns);
  for (const size_t index : indexes) {
    const size_t rows = plan_.tensors[index].tensor.rows();
    for (size_t first = 0; first < rows; first += step) {
      panels.emplace_back(index, Stretch{first, std::min(step, rows - first)});
    }
  }
  in_parallel(panels.size(), [&](size_t number) {
    quantize_rows(panels[number].first, panels[number].second, linears, aim);
  });
}

// The rows are the output's, which may have them in another order than the source.
void TwoStreams::quantize_rows(size_t planned_index, Stretch rows, std::span<Linear> linears,
                               Aim aim) {
  const auto& [tensor, view] =
      std::tie(plan_.tensors[planned_index].tensor, plan_.tensors[planned_index].view);
  const size_t columns = tensor.columns;
  const Stretch stretch = {rows.first * columns, rows.count * columns};
  const float limit = tensor.codec->largest_weight();
  Panel panel(statistics_, rows.count);
  view.for_each_run(stretch, [&](uint64_t at, size_t source, Stretch run) {
    weights_.read(source, run.first, panel.weights().subspan(at, run.count));
    weights_.require_within(source, panel.weights().subspan(at, run.count), limit);
  });
  aim == Aim::Inputs ? panel.aim_at_inputs(limit) : panel.aim_at_outputs(rows.first, limit);

  const Chunk chunk = Chunks(tensor, Section::Payload).of(stretch);
  PerPart<std::vector<uint8_t>> memory;
  PerPart<MutableBytes> parts;
  for (size_t part = 0; part < kParts; ++part) {
    memory[part].resize(chunk.parts[part].size);
    parts[part] = memory[part];
  }
  panel.solve(*tensor.codec, tensor.dimensions(), parts);
  spool_.write(planned_index, chunk, parts);

  view.for_each_run(stretch, [&](uint64_t at, size_t source, Stretch run) {
    for (const Linear& linear : linears) {
      for (size_t done = 0; linear.where.tensor == source && done < run.count; done += columns) {
        const size_t row = (run.first + done) / columns - linear.where.first_row;
        if (row >= linear.held.rows) continue;
        put_row(linear.held, row, panel.weights().subspan(at + done, columns));
      }
    }
  });
}

}  // namespace tbq
