#include "array/execution/matmul/cublas.hpp"

#include <dlfcn.h>

#include <algorithm>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "worker/gpu/driver/toolkit.hpp"

namespace weft::detail::arrays {
namespace {

constexpr int not_transposed = 0;

}  // namespace

template <class... Args>
void Cublas::call(const char* symbol, Args... args) const {
  const auto function = reinterpret_cast<int (*)(Args...)>(::dlsym(library_, symbol));
  if (function == nullptr) throw Error{fmt::format("{} has no {}", name_, symbol)};
  const int status = function(args...);
  if (status == 0) return;
  const auto name_of = reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "cublasGetStatusName"));
  throw Error{fmt::format("{} of {} gave {}", symbol, name_,
                          name_of != nullptr ? name_of(status) : fmt::format("status {}", status))};
}

Cublas::Cublas(const std::string& library) : name_{library}, library_{gpu::load_library(library)} {
  call("cublasCreate_v2", &handle_);
}

Cublas::~Cublas() {
  if (const auto destroy = reinterpret_cast<int (*)(void*)>(::dlsym(library_, "cublasDestroy_v2"))) destroy(handle_);
}

std::unique_ptr<Cublas> Cublas::find(const Environment& environment) {
  const std::optional<std::string> given = environment_variable(environment, "WEFT_CUBLAS");
  if (given == "off") return nullptr;
  std::vector<std::string> faults;
  for (const std::string& library : gpu::toolkit_libraries("libcublas", given, environment)) {
    try {
      return std::make_unique<Cublas>(library);
    } catch (const gpu::LibraryNotFound&) {
      continue;
    } catch (const Error& error) {
      if (std::ranges::count(faults, error.what()) == 0) faults.emplace_back(error.what());
    }
  }
  log::warning(
      "matmul runs on the processor and not on the GPU: {}{}. Load the CUDA toolkit in the job (often `module load "
      "cuda`), or install conda-forge's libcublas and set WEFT_CUBLAS to the library or its folder. WEFT_CUBLAS=off "
      "chooses the processor without this warning.",
      faults.empty() ? "cuBLAS (libcublas.so.12 or libcublas.so.13) was not found" : joined(faults, "; "),
      given ? fmt::format(" (WEFT_CUBLAS is {})", *given) : "");
  return nullptr;
}

void Cublas::multiply(const Product& product, gpu::Stream stream) {
  try {
    call("cublasSetStream_v2", handle_, stream);
    if (product.dtype == array::DType::float32)
      multiply<float>("cublasSgemmStridedBatched", product);
    else
      multiply<double>("cublasDgemmStridedBatched", product);
  } catch (const Error& error) {
    throw Error{
        fmt::format("{}. Use smaller chunks, or run matmul on the processor with WEFT_CUBLAS=off.", error.what())};
  }
}

// cuBLAS reads a matrix in C order as its transpose, so the operands change places.
template <class T>
void Cublas::multiply(const char* symbol, const Product& product) const {
  const auto rows = static_cast<int>(product.rows), inner = static_cast<int>(product.inner),
             columns = static_cast<int>(product.columns);
  const long long left_stride = product.left_stride, right_stride = product.right_stride,
                  result_stride = product.rows * product.columns;
  const T one = 1, kept = product.accumulates ? 1 : 0;
  call(symbol, handle_, not_transposed, not_transposed, columns, rows, inner, &one, product.right, columns,
       right_stride, product.left, inner, left_stride, &kept, product.result, columns, result_stride,
       static_cast<int>(product.count));
}

}  // namespace weft::detail::arrays
