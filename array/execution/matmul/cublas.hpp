#pragma once

#include <memory>
#include <string>

#include "array/execution/matmul/product.hpp"
#include "common/os/process.hpp"
#include "worker/gpu/driver/driver.hpp"

namespace weft::detail::arrays {

/// NVIDIA's BLAS on the current GPU. It is loaded by name and never unloaded, so weft also runs on nodes that have only
/// the driver.
class Cublas {
 public:
  /// Throws Error unless the library works with this GPU and driver.
  explicit Cublas(const std::string& library);
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas();

  /// Returns the first library that works, of those that `WEFT_CUBLAS` names or else of those in the usual places.
  /// Returns null for `off`, and with a warning if none works.
  [[nodiscard]] static std::unique_ptr<Cublas> find(const Environment& environment);

  /// Queues products of floats that have `int` lengths and lie in GPU memory. All products share one workspace, so the
  /// caller must order them with each other, both on the host and on the GPU.
  void multiply(const Product& product, gpu::Stream stream);

 private:
  /// Throws Error unless the function exists and succeeds.
  template <class... Args>
  void call(const char* symbol, Args... args) const;
  template <class T>
  void multiply(const char* symbol, const Product& product) const;

  std::string name_;
  void* library_;
  void* handle_ = nullptr;
};

}  // namespace weft::detail::arrays
