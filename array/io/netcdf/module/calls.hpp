#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

#include "array/io/netcdf/library.hpp"

/// What every call of netCDF-C or HDF5 needs.
namespace weft::detail::arrays {

/// While it exists, no other thread of weft's calls either library, and HDF5 does not print its errors.
class LibraryLock {
 public:
  LibraryLock();
  LibraryLock(const LibraryLock&) = delete;
  LibraryLock& operator=(const LibraryLock&) = delete;
  ~LibraryLock();

 private:
  std::lock_guard<std::recursive_mutex> lock_;
  // The program may use HDF5 itself, so its way of printing errors is put back.
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
  bool has_printer_;
};

/// Words for a file that this build may be too old to read: "newer than HDF5 1.10.8, which weft was built with".
[[nodiscard]] std::string newer_than_library();

/// Throws Error with the cause that HDF5 has recorded.
[[noreturn]] void throw_hdf5_error();

/// Passes on the result of a function of HDF5's, unless it is negative.
template <class Result>
Result check_hdf5(Result result) {
  if (static_cast<std::int64_t>(result) < 0) throw_hdf5_error();
  return result;
}

/// Throws Error unless the status of a function of netCDF-C's is success. The message has `context` before the cause.
void check_netcdf(int status, const std::string& context = "");

/// Owns an identifier of HDF5's, which the constructor checks.
class Hdf5Id {
 public:
  explicit Hdf5Id(hid_t id) : id_{check_hdf5(id)} {}
  Hdf5Id(Hdf5Id&& other) noexcept : id_{std::exchange(other.id_, H5I_INVALID_HID)} {}
  Hdf5Id& operator=(Hdf5Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Id();

  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

/// The numbers of a shape in the integer type of either library. The list is never empty, so its data is not null.
template <class T>
[[nodiscard]] std::vector<T> list_of(const Shape& shape) {
  std::vector<T> numbers(shape.begin(), shape.end());
  numbers.push_back(0);
  return numbers;
}

/// The number of elements. Throws Error for more than `limit`.
[[nodiscard]] std::size_t count_of(const Shape& shape, std::size_t limit = std::size_t{1} << 60);

/// Splits texts of one length, which end early at a null character.
[[nodiscard]] Texts split_texts(const std::string& characters, std::size_t count);

}  // namespace weft::detail::arrays
