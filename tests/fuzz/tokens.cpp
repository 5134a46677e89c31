// An input is a token file, and after "<file>" a config for the forward pass to be set up from.
#include "calibrate/text.hpp"
#include "exercise.hpp"
#include "formats/format.hpp"
#include "formats/token_file.hpp"
#include "support/checkpoint_files.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const bool kIsWritten = (test::whole_llama(8, 8).write(work_folder() / "model"), true);
  constexpr std::string_view kEnd = "<file>";
  const std::string_view input(data, size);
  const size_t end = input.find(kEnd);
  if (!kIsWritten || end == std::string_view::npos) return 0;
  put_file(work_folder() / "tokens", input.substr(0, end));
  put_file(work_folder() / "model/config.json", input.substr(end + kEnd.size()));
  try {
    const tbq::TextChoice choice = {tbq::read_token_file(work_folder() / "tokens", 1), UINT64_MAX};
    const auto model = tbq::open_model(work_folder() / "model");
    const tbq::Decoder decoder(*model, "");
    tbq::ModelText text(decoder, choice);
    tbq::Meter meter(0, [](const tbq::Phase&, double) {});
    text.fill(tbq::WeightReader(*model), meter);
  } catch (const tbq::Error&) {
    return 0;
  }
  return 0;
}
