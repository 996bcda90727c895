#include "worker/gpu/driver/driver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "worker/gpu/driver/kernel_image.hpp"

namespace weft::detail::gpu {
namespace {

// The name has a version, since plain libcuda.so is often the toolkit's link-time stub.
constexpr const char* library_name = "libcuda.so.1";

template <class Function>
void find(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, symbol));
  if (function) return;
  throw DriverUnusable{
      fmt::format("the NVIDIA driver is too old: {} has no {}. Use nodes with a newer driver.", library_name, symbol)};
}

Driver load() {
  if (toolkit_major() == 0) {
    throw DriverUnusable{
        "this weft was built without CUDA: no nvcc 12 or later was found, or WEFT_CUDA was off. Put nvcc in PATH "
        "(often `module load cuda`) and build it again."};
  }
  void* library = ::dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    throw DriverUnusable{
        fmt::format("the NVIDIA driver cannot be loaded: {}. Run on a GPU node; in a container, pass --nv or --gpus.",
                    ::dlerror())};
  }
  int version = 0;
  int (*get_version)(int*) = nullptr;
  find(library, "cuDriverGetVersion", get_version);
  if (const int status = get_version(&version); status != cu::success) {
    throw DriverUnusable{fmt::format(
        "{} is {}: cuDriverGetVersion gave error {}. Take the toolkit's stubs folder out of LD_LIBRARY_PATH.",
        library_name, status == cu::stub_library ? "the toolkit's stub" : "not a working driver", status)};
  }
  // Compiled kernels run on every driver of their toolkit's major version, and on later ones.
  if (version / 1000 < toolkit_major()) {
    throw DriverUnusable{fmt::format(
        "the NVIDIA driver is too old: it supports CUDA {}.{}, and weft was built with CUDA {}. The GPUs are not at "
        "fault. Build weft with an older toolkit (12 at least), or ask for a newer driver.",
        version / 1000, version % 1000 / 10, toolkit_major())};
  }
  Driver result{.version = version};
#define WEFT_FIND_CALL(name, symbol, ...) find(library, #symbol, result.name);
  WEFT_DRIVER_CALLS(WEFT_FIND_CALL)
#undef WEFT_FIND_CALL
  return result;
}

/// Whether the error makes the context unusable. The list has those that cuda.h documents as such, and uncorrectable
/// ECC and NVLink errors.
bool is_sticky(int result) {
  constexpr std::array sticky{214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return std::ranges::find(sticky, result) != sticky.end();
}

}  // namespace

bool driver_may_exist() {
  // If the kernel module is present, there is no need to load the large library to find out.
  if (::access("/dev/nvidiactl", F_OK) == 0) return true;
  void* library = ::dlopen(library_name, RTLD_LAZY | RTLD_LOCAL);
  if (library) ::dlclose(library);
  return library != nullptr;
}

const Driver& driver() {
  static const Driver loaded = load();
  return loaded;
}

CudaError cuda_error(int result, std::string_view action) {
  const char* name = nullptr;
  const char* words = nullptr;
  driver().error_name(result, &name);
  driver().error_string(result, &words);
  return {
      result, is_sticky(result),
      fmt::format("{} failed: {} ({}, {})", action, words ? words : "unknown error", name ? name : "CUresult", result)};
}

}  // namespace weft::detail::gpu
