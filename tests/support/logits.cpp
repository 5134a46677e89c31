// Usage: tbq-logits CHECKPOINT TOKEN_FILE
// Prints the forward pass's logits as raw FP32, for tests/loaders to compare with transformers'.
#include <cstdio>

#include "calibrate/predictions.hpp"
#include "engine/parallel.hpp"
#include "formats/format.hpp"
#include "formats/token_file.hpp"

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const auto model = tbq::open_model(argv[1]);
  const tbq::Decoder decoder(*model, "");
  const tbq::WeightReader weights(*model);
  const tbq::TextChoice choice = {tbq::read_token_file(argv[2], 1), UINT64_MAX};
  tbq::ModelText text(decoder, choice);
  tbq::Meter meter(0, [](const tbq::Phase&, double) {});
  tbq::with_threads(2, [&] {
    text.fill(weights, meter);
    tbq::Predictions predictions(decoder, weights, text, meter, "");
    for (size_t token = 0; token < text.size(); ++token) {
      const tbq::Bytes row = predictions.logits(token, 1, meter).bytes(0);
      static_cast<void>(std::fwrite(row.data(), 1, row.size(), stdout));
    }
  });
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
