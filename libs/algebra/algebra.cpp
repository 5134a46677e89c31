#include "algebra/algebra.hpp"

#include <Eigen/Cholesky>
#include <array>
#include <csignal>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>

// Of GNU's runtime, which oneDNN uses whatever compiles this.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int threads);

namespace tbq {
namespace {

constexpr size_t kMostShapesKept = 128;

// The calling thread may have uses of its own for OpenMP.
class OneThread {
 public:
  OneThread() { omp_set_num_threads(1); }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

// Up to oneDNN 3.11.1, some kernels point the stack at the heap, which a signal's frame then
// overwrites. So signals wait for the product's end, or go to another thread.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

using Shape = std::array<int64_t, 4>;  // Rows, columns, and the steps between them.

Shape shape_of(MatrixView matrix, bool is_transposed) {
  const auto rows = static_cast<int64_t>(matrix.rows);
  const auto columns = static_cast<int64_t>(matrix.columns);
  const auto stride = static_cast<int64_t>(matrix.stride);
  return is_transposed ? Shape{columns, rows, 1, stride} : Shape{rows, columns, stride, 1};
}

// Machine code for one product's shapes, which takes about a millisecond to generate.
class Bf16Product {
 public:
  Bf16Product(const std::array<Shape, 3>& shapes, Result result) {
    static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
    std::array<dnnl::memory::desc, 3> layouts;
    for (size_t index = 0; index < shapes.size(); ++index) {
      const auto [rows, columns, row_step, column_step] = shapes[index];
      layouts[index] = dnnl::memory::desc(
          {rows, columns}, index < 2 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32,
          dnnl::memory::dims{row_step, column_step});
      arguments_[kRoles[index]] = dnnl::memory(layouts[index], kEngine, nullptr);
    }
    dnnl::post_ops afterwards;
    if (result == Result::Add) afterwards.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(afterwards);
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR < 3
    const dnnl::matmul::primitive_desc plan({layouts[0], layouts[1], layouts[2]}, attributes,
                                            kEngine);
#else
    const dnnl::matmul::primitive_desc plan(kEngine, layouts[0], layouts[1], layouts[2],
                                            attributes);
#endif
    scratch_size_ = plan.scratchpad_desc().get_size();
    arguments_[DNNL_ARG_SCRATCHPAD] = dnnl::memory(plan.scratchpad_desc(), kEngine, nullptr);
    code_ = dnnl::matmul(plan);
    stream_ = dnnl::stream(kEngine);
  }

  void run(const std::array<void*, 3>& data) {
    thread_local std::vector<uint8_t> scratch;
    if (scratch.size() < scratch_size_) scratch.resize(scratch_size_);
    arguments_[DNNL_ARG_SCRATCHPAD].set_data_handle(scratch.data());
    for (size_t index = 0; index < data.size(); ++index) {
      arguments_[kRoles[index]].set_data_handle(data[index]);
    }
    code_.execute(stream_, arguments_);
  }

 private:
  static constexpr std::array kRoles = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};

  dnnl::matmul code_;
  dnnl::stream stream_;
  std::unordered_map<int, dnnl::memory> arguments_;
  size_t scratch_size_;
};

class Libraries final : public Algebra {
 public:
  bool has_fast_bf16() const override {
    const auto wanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
  }

  void multiply(MatrixView left, MatrixView right, MatrixView out, Transpose transpose,
                Result result) const override {
    const OneThread alone;
    const SignalsHeld undisturbed;
    const std::array shapes = {shape_of(left, transpose == Transpose::Left),
                               shape_of(right, transpose == Transpose::Right),
                               shape_of(out, false)};
    if (left.type == FloatType::BF16) {
      thread_local std::map<std::pair<std::array<Shape, 3>, Result>, Bf16Product> products;
      if (products.size() > kMostShapesKept) products.clear();
      Bf16Product& product = products.try_emplace({shapes, result}, shapes, result).first->second;
      return product.run({left.data, right.data, out.data});
    }
    const auto stride = [](MatrixView matrix) { return static_cast<int64_t>(matrix.stride); };
    dnnl::error::wrap_c_api(
        dnnl_sgemm(transpose == Transpose::Left ? 'T' : 'N',
                   transpose == Transpose::Right ? 'T' : 'N', shapes[2][0], shapes[2][1],
                   shapes[0][1], result == Result::Subtract ? -1 : 1, left[0].data(), stride(left),
                   right[0].data(), stride(right), result == Result::Set ? 0 : 1, out[0].data(),
                   stride(out)),
        "a matrix product failed");
  }

  bool factor(MatrixView square, MatrixView inverse) const override {
    using Floats = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    const auto size = static_cast<Eigen::Index>(square.rows);
    const auto numbers_of = [&](MatrixView matrix) {
      return Eigen::Map<Floats, 0, Eigen::OuterStride<>>(matrix[0].data(), size, size,
                                                         static_cast<Eigen::Index>(matrix.stride));
    };
    const Eigen::LLT<Eigen::MatrixXf> cholesky(numbers_of(square));
    if (cholesky.info() != Eigen::Success) return false;
    numbers_of(square) = cholesky.matrixL();
    Eigen::MatrixXf solved = Eigen::MatrixXf::Identity(size, size);
    cholesky.matrixL().solveInPlace(solved);
    numbers_of(inverse) = solved;
    return solved.allFinite();
  }
};

}  // namespace
}  // namespace tbq

const tbq::Algebra* tbq_algebra() {
  static const tbq::Libraries kLibraries;
  return &kLibraries;
}
