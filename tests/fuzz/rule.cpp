#include "formats/format.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const std::string text(data, size);
    const tbq::Rules rules({&text, 1}, tbq::known_dtypes());
    rules.matching("model.layers.12.self_attn.q_proj.weight");
    rules.matching(text);
  } catch (const tbq::Error& error) {
    if (error.cause() != tbq::Cause::Usage) throw;
  }
  return 0;
}
