// The stand-in for libcublas.so. It multiplies on the stream's thread, and checks that each matrix is on the GPU then.
#include <algorithm>

#include "tests/support/fake_gpus/engine.hpp"
#include "tests/support/fake_gpus/memory.hpp"

// A small toolkit has no cuBLAS. Where there is one, its header checks the signatures below.
#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#else
using cublasHandle_t = struct cublasContext*;
enum cublasOperation_t { CUBLAS_OP_N = 0 };
enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
};
#endif

struct cublasContext {
  CUstream stream = nullptr;
};

namespace {

/// A batch of matrices in Fortran's order.
template <class T>
struct Matrices {
  T* first;
  int rows, columns, leading;
  long long stride;

  T& at(int matrix, int row, int column) const { return first[matrix * stride + 1LL * column * leading + row]; }
  [[nodiscard]] bool is_on_device(int count) const {
    const auto elements = static_cast<std::size_t>(&at(count - 1, rows - 1, columns - 1) - first) + 1;
    return fake::space_of(first, elements * sizeof(T)) == fake::Space::device;
  }
};

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, bool is_transposed, T alpha, Matrices<const T> a, Matrices<const T> b,
                    T beta, Matrices<T> c, int count) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (is_transposed) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (std::min({a.rows, a.columns, b.columns, count}) < 1 || a.leading < a.rows || b.leading < b.rows ||
      c.leading < c.rows)
    return CUBLAS_STATUS_INVALID_VALUE;
  const CUresult queued = fake::enqueue(handle->stream, [=] {
    if (!a.is_on_device(count) || !b.is_on_device(count) || !c.is_on_device(count)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (int matrix = 0; matrix < count; ++matrix) {
      for (int j = 0; j < c.columns; ++j) {
        for (int i = 0; i < c.rows; ++i) {
          T sum = 0;
          for (int k = 0; k < a.columns; ++k) sum += a.at(matrix, i, k) * b.at(matrix, k, j);
          c.at(matrix, i, j) = alpha * sum + (beta == 0 ? 0 : beta * c.at(matrix, i, j));
        }
      }
    }
    return CUDA_SUCCESS;
  });
  return queued == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  if (fake::status() != CUDA_SUCCESS) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, CUstream stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                         int n, int k, const float* alpha, const float* a, int lda, long long stride_a,
                                         const float* b, int ldb, long long stride_b, const float* beta, float* c,
                                         int ldc, long long stride_c, int count) {
  return gemm<float>(handle, op_a != CUBLAS_OP_N || op_b != CUBLAS_OP_N, *alpha, {a, m, k, lda, stride_a},
                     {b, k, n, ldb, stride_b}, *beta, {c, m, n, ldc, stride_c}, count);
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                         int n, int k, const double* alpha, const double* a, int lda,
                                         long long stride_a, const double* b, int ldb, long long stride_b,
                                         const double* beta, double* c, int ldc, long long stride_c, int count) {
  return gemm<double>(handle, op_a != CUBLAS_OP_N || op_b != CUBLAS_OP_N, *alpha, {a, m, k, lda, stride_a},
                      {b, k, n, ldb, stride_b}, *beta, {c, m, n, ldc, stride_c}, count);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
