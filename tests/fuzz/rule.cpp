#include "plan/rule.hpp"

#include "base/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const tbq::Rule rule(std::string(data, size));
    rule.matches("model.layers.12.self_attn.q_proj.weight");
    rule.matches(rule.text());
  } catch (const tbq::Error& error) {
    if (error.cause() != tbq::Cause::Usage) throw;
  }
  return 0;
}
