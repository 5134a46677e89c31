#include "exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  put_file(work_folder() / "model.gguf", {data, size});
  exercise(work_folder() / "model.gguf", size);
  return 0;
}
