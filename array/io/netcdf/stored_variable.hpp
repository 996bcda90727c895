#pragma once

#include <iosfwd>

#include "array/io/elements.hpp"
#include "array/io/netcdf/classic_layout.hpp"
#include "array/io/netcdf/input_files.hpp"
#include "array/io/netcdf/library.hpp"

namespace weft::detail::arrays {

/// What is needed to read one variable or dataset of one file.
struct StoredVariable {
  std::string path{};
  std::string stamp{};  ///< That of the file when it was opened.
  Shape shape{};
  ElementDecoding decoding{};
  /// The name in HDF5. It is empty if the elements lie at `extent`, where they are read without the libraries.
  std::string dataset{};
  FlatExtent extent{};

  // Only the client needs these, and they are not written to a stream. They are as in SourceInfo.
  Shape storage_chunk{};
  bool is_compressed = false;
};

std::ostream& operator<<(std::ostream& out, const StoredVariable& variable);
std::istream& operator>>(std::istream& in, StoredVariable& variable);

/// Neither sets the CF decoding. They throw Error for a type or a filter that cannot be read.
[[nodiscard]] StoredVariable classic_variable(const InputFile& input, const NetcdfVariable& variable,
                                              FlatExtent extent);
/// `shape` is that of the dataset, except that a variable of NetCDF 4 may be longer on an unlimited dimension.
[[nodiscard]] StoredVariable hdf5_variable(const InputFile& input, const Hdf5Layout& layout, const Shape& shape);

/// Opens the dataset that holds a variable of NetCDF 4, given the variable's whole path.
[[nodiscard]] std::unique_ptr<Hdf5Dataset> open_dataset_of(const Path& path, const std::string& variable);

}  // namespace weft::detail::arrays
