#include "calibrate/forward/network.hpp"

#include "engine/parallel.hpp"

namespace tbq {
namespace {

constexpr size_t kTokensInTask = 32;

}  // namespace

void for_each_token(size_t tokens, const std::function<void(size_t)>& body) {
  in_parts(tokens, kTokensInTask, [&](size_t first, size_t count) {
    for (size_t token = first; token < first + count; ++token) body(token);
  });
}

Network::Network(const Decoder& decoder, const WeightReader& weights, FloatType type)
    : decoder_(decoder),
      weights_(weights),
      type_(type),
      final_gains_(gains_of(decoder.final_norm, decoder.width)),
      head_(weights, decoder.head) {}

uint64_t Network::bytes(const Decoder& decoder, size_t tokens, FloatType type) {
  return Matrix::bytes(tokens, decoder.width, type) +
         Matrix::bytes(tokens, decoder.query_size() + 2 * decoder.key_size()) +
         Matrix::bytes(tokens, decoder.widest_input(), type) + Matrix::bytes(tokens, decoder.width);
}

uint64_t Network::held_bytes(const Decoder& decoder, FloatType type) {
  return 3 * Matrix::bytes(decoder.widest_input(), decoder.width, type) +
         Matrix::bytes(decoder.width, decoder.query_size(), type);
}

std::vector<float> Network::gains_of(std::optional<size_t> tensor, size_t size) const {
  if (!tensor) return {};
  std::vector<float> gains(size);
  weights_.read(*tensor, 0, gains);
  for (float& gain : gains) gain += decoder_.added_to_gains;
  return gains;
}

HalfLayer Network::half(size_t number, HeldWeights* memory) const {
  const Decoder::Layer& layer = decoder_.layers[number / 2];
  const Decoder::Half& parts = number % 2 == 0 ? layer.attention : layer.mlp;
  HalfLayer half = {
      gains_of(parts.norm, decoder_.width), {}, gains_of(parts.output_norm, decoder_.width)};
  for (const Decoder::Projection& input : parts.inputs) half.linears.emplace_back(weights_, input);
  half.linears.emplace_back(weights_, parts.output);
  for (size_t index = 0; memory != nullptr && index < half.linears.size(); ++index) {
    half.linears[index].hold_in((*memory)[index], type_);
  }
  if (number % 2 == 0) {
    half.heads = {number / 2, gains_of(layer.query_norm, decoder_.head_size),
                  gains_of(layer.key_norm, decoder_.head_size)};
  }
  return half;
}

void Network::embed(std::span<const uint32_t> ids, MatrixView residual) const {
  for_each_token(ids.size(), [&](size_t token) {
    weights_.read(decoder_.embedding, ids[token] * decoder_.width, residual[token]);
    blend(residual[token], decoder_.embedding_scale);
  });
}

void Network::normalize(MatrixView residual, Weights gains, MatrixView out) const {
  for_each_token(residual.rows, [&](size_t token) {
    thread_local Buffer<float> buffer;
    const std::span<float> normalized = buffer.take(residual.columns);
    tbq::normalize(residual[token], gains, decoder_.epsilon, normalized);
    put_row(out, token, normalized);
  });
}

void Network::attend(const HalfLayer& half, Attention& attention, MatrixView inputs,
                     MatrixView out) {
  const MatrixView projected =
      projected_.take(inputs.rows, decoder_.query_size() + 2 * decoder_.key_size());
  size_t first = 0;
  for (const Linear& linear : std::span(half.linears).first(3)) {
    const MatrixView own = projected.some_columns(first, linear.where.rows);
    project(linear, inputs, own);
    if (!linear.bias.empty()) {
      for_each_token(own.rows, [&](size_t token) { blend(own[token], 1, linear.bias); });
    }
    first += own.columns;
  }
  attention.mix(*half.heads, projected, out);
}

void Network::activate(const HalfLayer& half, MatrixView inputs, MatrixView out) const {
  const Linear& gate = half.linears[0];
  const Linear& up = half.linears[1];
  for_each_tile(gate, inputs.rows, [&](Tile tile) {
    thread_local Matrix gate_memory, up_memory;
    const MatrixView gates = gate_memory.take(tile.tokens, tile.outputs);
    const MatrixView ups = up_memory.take(tile.tokens, tile.outputs);
    gate.apply(tile.tokens_of(inputs), tile.first_output, gates);
    up.apply(tile.tokens_of(inputs), tile.first_output, ups);
    for (size_t token = 0; token < tile.tokens; ++token) {
      blend(gates[token], 1, gate.bias_from(tile.first_output, tile.outputs));
      blend(ups[token], 1, up.bias_from(tile.first_output, tile.outputs));
      tbq::activate(decoder_.activation, gates[token], ups[token].data());
      put_row(tile.of(out), token, gates[token]);
    }
  });
}

MatrixView Network::features(const HalfLayer& half, Attention& attention, MatrixView residual,
                             std::optional<MatrixView> out) {
  if (!out) out = features_.take(residual.rows, half.output().where.columns, type_);
  const MatrixView inputs = inputs_.take(residual.rows, decoder_.width, type_);
  normalize(residual, half.gains, inputs);
  half.heads ? attend(half, attention, inputs, *out) : activate(half, inputs, *out);
  return *out;
}

MatrixView Network::project_back(const HalfLayer& half, MatrixView features) {
  const MatrixView outputs = outputs_.take(features.rows, decoder_.width);
  project(half.output(), features, outputs);
  return outputs;
}

void Network::join(const HalfLayer& half, std::span<float> output,
                   std::span<float> residual) const {
  blend(output, 1, half.output().bias);
  if (!half.output_gains.empty()) {
    tbq::normalize(output, half.output_gains, decoder_.epsilon, output);
  }
  blend(residual, 1, output, decoder_.residual_scale);
}

MatrixView Network::run(const HalfLayer& half, Attention& attention, MatrixView residual) {
  const MatrixView mixed = features(half, attention, residual);
  const MatrixView outputs = project_back(half, mixed);
  for_each_token(residual.rows, [&](size_t token) { join(half, outputs[token], residual[token]); });
  return mixed;
}

void Network::predict(MatrixView residual, MatrixView logits) {
  const MatrixView inputs = inputs_.take(residual.rows, decoder_.width, type_);
  normalize(residual, final_gains_, inputs);
  project(head_, inputs, logits);
  for_each_token(logits.rows, [&](size_t token) {
    scale_and_cap(logits[token], decoder_.logit_scale, decoder_.logit_cap);
  });
}

}  // namespace tbq
