#include "calibrate/text.hpp"

#include <fmt/format.h>

#include <random>

namespace tbq {
namespace {

constexpr size_t kSampledLength = 256;
// So many are written at once that reading a weight costs less than multiplying by it.
constexpr size_t kSequencesInWave = 64;
// Streaming the weights and the cache makes each operation of sampling take this much longer.
constexpr double kSamplingSlowdown = 2;

uint32_t draw(std::span<float> logits, std::mt19937_64& random) {
  softmax(logits);
  double left = static_cast<double>(random() >> 11) * 0x1p-53;
  for (uint32_t id = 0; id < logits.size(); ++id) {
    left -= logits[id];
    if (left < 0) return id;
  }
  return static_cast<uint32_t>(std::ranges::max_element(logits) - logits.begin());
}

}  // namespace

ModelText::ModelText(const Decoder& decoder, const TextChoice& choice)
    : decoder_(decoder),
      choice_(choice),
      size_(choice.tokens),
      sampled_length_(std::min(kSampledLength, decoder.longest_sequence)) {
  if (!choice.file) return;
  const std::vector<uint32_t>& ids = choice.file->text.ids;
  size_ = std::min(size_, ids.size());
  if (const uint32_t highest = std::ranges::max(ids); highest >= decoder.vocabulary) {
    fail(choice.file->path,
         fmt::format("the id {} is outside the model's vocabulary of {}", highest,
                     decoder.vocabulary),
         "make the file with this model's tokenizer");
  }
}

Cost ModelText::cost() const {
  if (choice_.file) return {};
  const size_t wave = std::min(kSequencesInWave, ceil_div(size_, sampled_length_));
  const uint64_t weights =
      decoder_.layers.size() * decoder_.weights_in_layer() + decoder_.vocabulary * decoder_.width;
  return {kSamplingSlowdown * products(size_, weights, fastest_type()),
          NextTokens::bytes(decoder_, wave, sampled_length_) +
              Network::bytes(decoder_, wave, fastest_type()) +
              Matrix::bytes(wave, decoder_.vocabulary + decoder_.width)};
}

void ModelText::fill(const WeightReader& weights, Meter& meter) {
  if (attention_) return;
  choice_.file ? take_from_file() : sample(weights, meter);
  attention_.emplace(decoder_, std::ranges::max(text_.lengths));
}

void ModelText::take_from_file() {
  const TokenText& given = choice_.file->text;
  text_.ids.assign(given.ids.data(), given.ids.data() + size_);
  size_t room = size_;
  for (size_t left : given.lengths) {
    while (left > 0 && room > 0) {
      const size_t length = std::min({left, room, decoder_.longest_sequence});
      text_.lengths.push_back(length);
      left -= length;
      room -= length;
    }
  }
}

// A quarter of the sequences begin as the model's training did, and the rest anywhere.
void ModelText::sample(const WeightReader& weights, Meter& meter) {
  const size_t length = sampled_length_;
  const size_t sequences = ceil_div(size_, length);
  const size_t wave = std::min(kSequencesInWave, sequences);
  const double step_cost = cost().work / static_cast<double>(sequences * (length - 1));
  text_.ids.resize(sequences * length);
  Network network(decoder_, weights, fastest_type());
  std::vector<HalfLayer> halves;
  while (halves.size() < network.halves()) halves.push_back(network.half(halves.size(), nullptr));
  NextTokens attention(decoder_, wave, length);
  Matrix residual_memory, logit_memory;
  std::mt19937_64 seeds(choice_.seed);

  for (size_t first = 0; first < sequences; first += wave) {
    std::vector<uint32_t> latest(std::min(wave, sequences - first));
    std::vector<std::mt19937_64> randoms;
    for (size_t row = 0; row < latest.size(); ++row) {
      const auto any = static_cast<uint32_t>(randoms.emplace_back(seeds())() % decoder_.vocabulary);
      text_.ids[(first + row) * length] = latest[row] =
          row % 4 == 0 ? decoder_.start_token.value_or(any) : any;
    }
    const MatrixView residual = residual_memory.take(latest.size(), decoder_.width);
    const MatrixView logits = logit_memory.take(latest.size(), decoder_.vocabulary);
    for (attention.position = 0; attention.position + 1 < length; ++attention.position) {
      meter.begin({"writing text"});
      network.embed(latest, residual);
      for (const HalfLayer& half : halves) network.run(half, attention, residual);
      network.predict(residual, logits);
      for_each_token(latest.size(), [&](size_t row) {
        text_.ids[(first + row) * length + attention.position + 1] = latest[row] =
            draw(logits[row], randoms[row]);
      });
      meter.add(step_cost * static_cast<double>(latest.size()));
    }
  }
  text_.ids.resize(size_);
  text_.lengths.assign(sequences, length);
  text_.lengths.back() -= sequences * length - size_;
}

void ModelText::for_each_batch(const std::function<void(Attention&, size_t, size_t)>& body) {
  std::span<const size_t> left = text_.lengths;
  for (size_t first = 0; !left.empty();) {
    size_t sequences = 0;
    size_t tokens = 0;
    while (sequences < left.size() && tokens + left[sequences] <= kBatchTokens) {
      tokens += left[sequences++];
    }
    attention_->lengths = left.first(sequences);
    body(*attention_, first, tokens);
    left = left.subspan(sequences);
    first += tokens;
  }
}

}  // namespace tbq
