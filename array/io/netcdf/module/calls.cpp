#include "array/io/netcdf/module/calls.hpp"

#include <netcdf.h>

#include <weft/error.hpp>

namespace weft::detail::arrays {
namespace {

std::recursive_mutex& library_mutex() {
  // Never destroyed, since a task may still be reading when the process exits.
  static auto* const mutex = new std::recursive_mutex;
  return *mutex;
}

}  // namespace

LibraryLock::LibraryLock()
    : lock_{library_mutex()}, has_printer_{H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_) >= 0} {
  if (has_printer_) H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

LibraryLock::~LibraryLock() {
  if (has_printer_) H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
}

std::string newer_than_library() {
  return "newer than HDF5 " + std::to_string(H5_VERS_MAJOR) + '.' + std::to_string(H5_VERS_MINOR) + '.' +
         std::to_string(H5_VERS_RELEASE) + ", which weft was built with";
}

void throw_hdf5_error() {
  std::string cause;
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  std::erase(cause, '\n');
  if (cause.starts_with("truncated file")) throw Error{"it is cut short (" + cause + "). Copy or write it again."};
  if (cause.starts_with("bad version number")) {
    throw Error{"HDF5 says: " + cause + ". The file may be " + newer_than_library() +
                ". Build weft with a later HDF5, or write the file in an older format. Otherwise it is damaged."};
  }
  throw Error{"HDF5 says: " + cause + ". If the file is damaged, copy or write it again."};
}

void check_netcdf(int status, const std::string& context) {
  if (status != NC_NOERR) throw Error{context + nc_strerror(status) + "."};
}

Hdf5Id::~Hdf5Id() {
  if (id_ < 0) return;
  const LibraryLock lock;
  H5Idec_ref(id_);
}

std::size_t count_of(const Shape& shape, std::size_t limit) {
  std::size_t count = 1;
  for (const std::int64_t length : shape) {
    if (__builtin_mul_overflow(count, static_cast<std::size_t>(length), &count) || count > limit)
      throw Error{"it has more than " + std::to_string(limit) + " elements, which is too many."};
  }
  return count;
}

Texts split_texts(const std::string& characters, std::size_t count) {
  Texts texts;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t length = characters.size() / count;
    const std::string_view padded = std::string_view{characters}.substr(i * length, length);
    texts.emplace_back(padded.substr(0, padded.find('\0')));
  }
  return texts;
}

}  // namespace weft::detail::arrays
