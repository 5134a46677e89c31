// An input is a checkpoint's five files, each ended by "<file>". With a tokenizer it becomes a
// GGUF.
#include "exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr std::string_view kEnd = "<file>";
  std::string_view rest(data, size);
  bool has_tokenizer = false;
  for (const char* name :
       {"config.json", "model.safetensors.index.json", "model-00001-of-00002.safetensors",
        "model-00002-of-00002.safetensors", "tokenizer.json"}) {
    has_tokenizer = !rest.empty();
    const std::string_view content = rest.substr(0, rest.find(kEnd));
    put_file(work_folder() / "model" / name, content);
    rest.remove_prefix(std::min(content.size() + kEnd.size(), rest.size()));
  }
  exercise(work_folder() / "model", size, "", has_tokenizer);
  return 0;
}
