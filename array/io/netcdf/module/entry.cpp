// Starts netCDF-C and HDF5 when libweft has loaded this module.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include <weft/error.hpp>

#include "array/io/netcdf/module/calls.hpp"
#include "array/io/netcdf/module/files.hpp"

namespace weft::detail::arrays {
namespace {

class Library final : public NetcdfLibrary {
 public:
  [[nodiscard]] std::unique_ptr<NetcdfFile> open(const std::string& path) const override {
    return open_netcdf_file(path);
  }
  [[nodiscard]] std::unique_ptr<NetcdfDraft> create(const std::string& path) const override {
    return create_netcdf_draft(path);
  }
  [[nodiscard]] std::unique_ptr<Hdf5Dataset> open_dataset(const std::string& path,
                                                          const std::string& name) const override {
    return open_hdf5_dataset(path, name);
  }
  [[nodiscard]] Texts dataset_names(const std::string& path) const override { return hdf5_dataset_names(path); }
};

// HDF5 locks each file that it opens, which fails on Lustre and NFS if they are mounted without locks. netCDF-C has no
// setting for that, but HDF5 reads this variable once, when it starts. `setenv` could free the list of variables while
// another thread reads it, so a longer list stands in for a moment, and is never freed.
void start_hdf5_without_locks() {
  static auto* const variables = new std::vector<char*>;
  char** const original = environ;
  if (original != nullptr && std::getenv("HDF5_USE_FILE_LOCKING") == nullptr) {  // NOLINT(concurrency-mt-unsafe)
    variables->push_back(const_cast<char*>("HDF5_USE_FILE_LOCKING=FALSE"));
    for (char** variable = original; *variable != nullptr; ++variable) variables->push_back(*variable);
    variables->push_back(nullptr);
    environ = variables->data();
  }
  H5open();
  H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE);  // HDF5 1.10 starts its part for files only on such a call.
  if (environ == variables->data()) environ = original;
}

// A program that links another HDF5 gives its functions to this module too, and HDF5 would abort over the mismatch.
void check_hdf5_version() {
  unsigned major = 0, minor = 0, release = 0;
  H5get_libversion(&major, &minor, &release);
  if (major == H5_VERS_MAJOR && (major > 1 || minor == H5_VERS_MINOR)) return;
  throw Error{"this process has HDF5 " + std::to_string(major) + "." + std::to_string(minor) +
              ", and weft was built with " + std::to_string(H5_VERS_MAJOR) + "." + std::to_string(H5_VERS_MINOR) +
              ". Build weft and your program with the same one."};
}

}  // namespace
}  // namespace weft::detail::arrays

const weft::detail::arrays::NetcdfLibrary* weft_netcdf_library() {
  using namespace weft::detail::arrays;
  // HDF5's clean-up at exit crashes if a task is still reading, or if a full disk has kept a file from closing. Only a
  // program that uses HDF5 itself may depend on it.
  if (::dlsym(::dlopen(nullptr, RTLD_NOW), "H5open") == nullptr) H5dont_atexit();
  start_hdf5_without_locks();
  check_hdf5_version();
  static const auto* const library = new Library;
  return library;
}
