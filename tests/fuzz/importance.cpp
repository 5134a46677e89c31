// An input is an importance matrix of either form, for a small fixed model.
#include "exercise.hpp"
#include "support/gguf_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::string kModel = test::gguf_llama(1, 32).bytes();
  put_file(work_folder() / "model.gguf", kModel);
  put_file(work_folder() / "imatrix", {data, size});
  exercise(work_folder() / "model.gguf", size, work_folder() / "imatrix");
  return 0;
}
