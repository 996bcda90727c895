#include "array/execution/matmul/blas.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/os/blocked_signals.hpp"

namespace weft::detail::arrays {
namespace {

// Every BLAS has the Fortran interface. It takes integers by pointer, so on a little-endian machine a small 64-bit one
// suits libraries of either width. The last arguments are the lengths of the strings.
using Length = const std::int64_t*;
template <class T>
using Gemm = void (*)(const char*, const char*, Length, Length, Length, const T*, const T*, Length, const T*, Length,
                      const T*, T*, Length, std::size_t, std::size_t);
template <class T>
using Gemv = void (*)(const char*, Length, Length, const T*, const T*, Length, const T*, Length, const T*, T*, Length,
                      std::size_t);
static_assert(std::endian::native == std::endian::little);

constexpr const char* how_to_get_one =
    "Load one in the job (often `module load openblas`), or install Debian's libopenblas0-pthread or conda-forge's "
    "libopenblas, and set WEFT_BLAS to the library's path if the loader does not find it. WEFT_BLAS=off chooses "
    "weft's own loops without a warning.";

void* open_library(const std::string& library) {
  if (library.empty()) return RTLD_DEFAULT;
  // A BLAS may start threads when it is loaded, and signals are for the user's program to handle.
  sigset_t signals;
  sigfillset(&signals);
  const BlockedSignals blocked{signals};
  void* const handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error{::dlerror()};
  return handle;
}

}  // namespace

Blas::Blas(const std::string& library)
    : name_{library.empty() ? "the program" : library},
      library_{open_library(library)},
      sgemm_{function("sgemm_")},
      dgemm_{function("dgemm_")},
      sgemv_{function("sgemv_")},
      dgemv_{function("dgemv_")},
      threads_{library_} {
  const std::array left{1.0, 2.0, 3.0, 4.0}, right{5.0, 6.0, 7.0, 8.0};
  std::array<double, 4> result{};
  multiply({array::DType::float64, 2, 2, 2, left.data(), right.data(), result.data()});
  if (result != std::array{19.0, 22.0, 43.0, 50.0}) throw Error{fmt::format("{} got a trial product wrong", name_)};
}

void* Blas::function(const char* name) const {
  void* const found = ::dlsym(library_, name);
  if (found == nullptr) throw Error{fmt::format("{} has no {}", name_, name)};
  return found;
}

std::vector<std::string> Blas::search_path(const Environment& environment) {
  std::vector<std::string> folders{""};  // The loader's own search.
  if (const auto prefix = environment_variable(environment, "CONDA_PREFIX")) folders.push_back(*prefix + "/lib/");
  std::vector<std::string> libraries{""};
  // libblas.so.3 comes last, since it may be the slow reference implementation.
  for (const char* name : {"libopenblas.so.0", "libopenblasp.so.0", "libmkl_rt.so.2", "libmkl_rt.so",
                           "libflexiblas.so.3", "libblis.so.4", "libblas.so.3"}) {
    for (const std::string& folder : folders) libraries.push_back(folder + name);
  }
  return libraries;
}

std::unique_ptr<Blas> Blas::find(const Environment& environment, const std::vector<std::string>& libraries) {
  if (const std::optional<std::string> given = environment_variable(environment, "WEFT_BLAS")) {
    try {
      return *given == "off" ? nullptr : std::make_unique<Blas>(*given);
    } catch (const Error& error) {
      throw Error{
          fmt::format("WEFT_BLAS is {}, which is not a working BLAS: {}. Set it to a library such as "
                      "libopenblas.so.0, or unset it to let weft search.",
                      *given, error.what())};
    }
  }
  for (const std::string& library : libraries) {
    try {
      auto blas = std::make_unique<Blas>(library);
      log::debug("matmul uses the BLAS of {}.", blas->name_);
      return blas;
    } catch (const Error& error) {
      log::debug("no BLAS here: {}.", error.what());
    }
  }
  log::warning("matmul found no BLAS, and uses weft's own loops, which are several times slower. {}", how_to_get_one);
  return nullptr;
}

void Blas::multiply(const Product& product) {
  threads_.run([&] {
    if (product.dtype == array::DType::float32)
      multiply<float>(product, sgemm_, sgemv_);
    else
      multiply<double>(product, dgemm_, dgemv_);
  });
}

// Fortran reads a matrix in C order as its transpose, so the operands change places.
template <class T>
void Blas::multiply(const Product& product, void* gemm, void* gemv) {
  const Length rows = &product.rows, inner = &product.inner, columns = &product.columns;
  const std::int64_t step = 1, size = product.rows * product.columns;
  const T one = 1, kept = product.accumulates ? 1 : 0;
  for (std::int64_t i = 0; i < product.count; ++i) {
    const T* const left = static_cast<const T*>(product.left) + i * product.left_stride;
    const T* const right = static_cast<const T*>(product.right) + i * product.right_stride;
    T* const result = static_cast<T*>(product.result) + i * size;
    if (*rows > 1 && *columns > 1) {
      reinterpret_cast<Gemm<T>>(gemm)("N", "N", columns, rows, inner, &one, right, columns, left, inner, &kept, result,
                                      columns, 1, 1);
      continue;
    }
    // Some libraries' gemv multiplies the old result by zero, which keeps a NaN that the memory happened to hold.
    if (!product.accumulates) std::fill_n(result, size, T{});
    if (*columns == 1)
      reinterpret_cast<Gemv<T>>(gemv)("T", inner, rows, &one, left, inner, right, &step, &one, result, &step, 1);
    else
      reinterpret_cast<Gemv<T>>(gemv)("N", columns, inner, &one, right, columns, left, &step, &one, result, &step, 1);
  }
}

}  // namespace weft::detail::arrays
