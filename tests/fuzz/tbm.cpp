#include "exercise.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  put_file(work_folder() / "model.tbm", {data, size});
  exercise(work_folder() / "model.tbm", size);
  return 0;
}
