#include "array/io/netcdf/library.hpp"

#include <dlfcn.h>

#include "array/io/file.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

/// The folder of libweft, or of the program if that has this code linked into it.
Path own_folder() {
  Dl_info info{};
  std::error_code error;
  const bool is_library = ::dladdr(reinterpret_cast<void*>(&own_folder), &info) != 0 &&
                          Path{info.dli_fname}.filename().native().starts_with("libweft.so");
  return fs::canonical(is_library ? info.dli_fname : "/proc/self/exe", error).parent_path();
}

const NetcdfLibrary* load() {
  const Path folder = own_folder();
  Path module = folder / "weft/libweft_netcdf.so";
  std::error_code ignored;
  if (const Path from_program = folder.parent_path() / "lib/weft/libweft_netcdf.so";
      !fs::exists(module, ignored) && fs::exists(from_program, ignored))
    module = from_program;
  void* const handle = ::dlopen(module.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = handle != nullptr ? ::dlsym(handle, "weft_netcdf_library") : nullptr;
  if (entry == nullptr) {
    fail(
        "netCDF-C and HDF5 cannot be loaded: {}. Install all of weft on every node, and load the modules that it was "
        "built with.",
        ::dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  return reinterpret_cast<decltype(&weft_netcdf_library)>(entry)();
}

}  // namespace

const NetcdfLibrary& netcdf_library() {
  static const NetcdfLibrary* const library = load();
  return *library;
}

}  // namespace weft::detail::arrays
