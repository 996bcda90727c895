#pragma once

#include <memory>
#include <string>
#include <vector>

#include "array/execution/matmul/blas_threads.hpp"
#include "array/execution/matmul/product.hpp"
#include "common/os/process.hpp"

namespace weft::detail::arrays {

/// A BLAS library. It is loaded by name and never unloaded, so programs that multiply no matrices do not need one.
class Blas {
 public:
  /// An empty name stands for the BLAS that the program itself links. Throws Error unless the library works.
  explicit Blas(const std::string& library);

  /// The libraries to try, in order. The program's own comes first, since two in one process may call each other's
  /// functions by mistake.
  [[nodiscard]] static std::vector<std::string> search_path(const Environment& environment);
  /// Returns the library that `WEFT_BLAS` names, and throws Error if that does not work. Without the variable, returns
  /// the first of `libraries` that works. Returns null for `off`, and with a warning if none works.
  [[nodiscard]] static std::unique_ptr<Blas> find(const Environment& environment,
                                                  const std::vector<std::string>& libraries);

  /// Computes products of floats that have `int` lengths, on the calling thread alone. Any thread may call it.
  void multiply(const Product& product);

 private:
  template <class T>
  void multiply(const Product& product, void* gemm, void* gemv);
  [[nodiscard]] void* function(const char* name) const;

  std::string name_;
  void* library_;
  void* sgemm_;
  void* dgemm_;
  void* sgemv_;
  void* dgemv_;
  BlasThreads threads_;
};

}  // namespace weft::detail::arrays
