// Replaces the rest of array/io/ in a build without WEFT_ARRAY_FORMATS, so that every public function still links.

#include <string>

#include <weft/array/array.hpp>
#include <weft/error.hpp>

namespace weft::array {
namespace {

[[noreturn]] void throw_formats_disabled(const std::string& function) {
  throw Error{function +
              " is not available, because this weft was built without the array file formats. Build weft again "
              "with the CMake option -DWEFT_ARRAY_FORMATS=ON."};
}

}  // namespace

Array from_npy(const std::string&, const Shape&) { throw_formats_disabled("from_npy"); }

Array from_zarr(const std::string&, const FromZarrOptions&) { throw_formats_disabled("from_zarr"); }

void Array::to_npy(const Client&, const std::string&) const { throw_formats_disabled("to_npy"); }

void Array::to_zarr(const Client&, const std::string&, const ToZarrOptions&) const {
  throw_formats_disabled("to_zarr");
}

}  // namespace weft::array
