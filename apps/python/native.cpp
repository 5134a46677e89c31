// The C++ library for Python. tbquant/__init__.py gives it its signatures.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <future>
#include <tbquant/tbquant.hpp>

namespace {

namespace nb = nanobind;
using std::filesystem::path;
using tbquant::Options;
using tbquant::Progress;
using tbquant::Summary;

// Python handles signals only on its main thread, so the work runs on another while this one waits.
template <class Work>
auto interruptibly(const Work& work) {
  std::stop_source stop;
  auto result = std::async(std::launch::async, work, stop.get_token());
  const auto is_done = [&] {
    const nb::gil_scoped_release release;
    return result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!is_done()) {
    if (PyErr_CheckSignals() == 0) continue;
    stop.request_stop();
    while (!is_done()) continue;
    throw nb::python_error();
  }
  return result.get();
}

Summary convert(const path& model, const path& output, Options options) {
  return interruptibly([&](std::stop_token token) {
    options.stop_token = std::move(token);
    return tbquant::convert(model, output, options);
  });
}

std::string inspect(const path& file) {
  return interruptibly([&](const std::stop_token&) { return tbquant::inspect(file); });
}

std::string verify(const path& file, const std::optional<path>& model,
                   std::optional<double> max_error, unsigned threads) {
  return interruptibly([&](std::stop_token token) {
    return tbquant::verify(file, {model.value_or(""), max_error, threads, std::move(token)});
  });
}

}  // namespace

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own.
  const nb::exception<tbquant::Error> error(module, "Error");
  nb::class_<Progress>(module, "Progress")
      .def_ro("done_bytes", &Progress::done_bytes)
      .def_ro("total_bytes", &Progress::total_bytes)
      .def_ro("phase", &Progress::phase)
      .def_ro("layer", &Progress::layer)
      .def_ro("layers", &Progress::layers);
  nb::class_<Summary>(module, "Summary")
      .def_ro("quantized_tensors", &Summary::quantized_tensors)
      .def_ro("kept_tensors", &Summary::kept_tensors)
      .def_ro("input_bytes", &Summary::input_bytes)
      .def_ro("output_bytes", &Summary::output_bytes)
      .def_ro("notes", &Summary::notes);
  nb::class_<Options>(module, "Options")
      .def(nb::init())
      .def_rw("dtype", &Options::dtype)
      .def_rw("format", &Options::format)
      .def_rw("scheme", &Options::scheme)
      .def_rw("group_size", &Options::group_size)
      .def_rw("method", &Options::method)
      .def_rw("rules", &Options::rules)
      .def_rw("pure", &Options::pure)
      .def_rw("imatrix", &Options::imatrix)
      .def_rw("max_size", &Options::max_size)
      .def_rw("calibration", &Options::calibration)
      .def_rw("calibration_tokens", &Options::calibration_tokens)
      .def_rw("seed", &Options::seed)
      .def_rw("copy", &Options::copy)
      .def_rw("force", &Options::force)
      .def_rw("sync", &Options::sync)
      .def_rw("threads", &Options::threads)
      .def_rw("max_memory", &Options::max_memory)
      .def_rw("on_progress", &Options::on_progress);
  module.def("convert", convert);
  module.def("inspect", inspect);
  module.def("verify", verify, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg());
}
