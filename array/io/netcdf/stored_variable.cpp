#include "array/io/netcdf/stored_variable.hpp"

#include <algorithm>
#include <bit>
#include <iomanip>
#include <istream>
#include <ostream>

#include "array/io/netcdf/hdf5_filters.hpp"

namespace weft::detail::arrays {
namespace {

/// A storage chunk of this many elements stays in the cache until it is used, and is worth a system call.
constexpr std::int64_t preferred_elements = 1 << 17;

/// Joins small chunks of a file along the last axes.
Shape grown(Shape chunk, const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    chunk[axis] = std::max<std::int64_t>(1, std::min(chunk[axis], shape[axis]));
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t multiple = std::max<std::int64_t>(1, preferred_elements / element_count(chunk));
    chunk[axis] = std::max<std::int64_t>(1, std::min(shape[axis], chunk[axis] * multiple));
  }
  return chunk;
}

/// Splits a large chunk along the first axes.
Shape shrunk(Shape chunk) {
  for (std::int64_t& length : chunk) {
    while (length > 1 && element_count(chunk) > preferred_elements) length = (length + 1) / 2;
  }
  return chunk;
}

StoredVariable flat_variable(const InputFile& input, const Shape& shape, StoredType type, FlatExtent extent) {
  static_cast<void>(element_count(shape));
  return {input.path, input.file.stamp(), shape, {type}, "", extent, grown(repeated(shape.size(), 1), shape)};
}

// Lists are written as their length and the bits of their elements.
template <class T>
void write_list(std::ostream& out, const std::vector<T>& list) {
  out << list.size() << ' ';
  for (const T element : list) out << std::bit_cast<std::uint64_t>(element) << ' ';
}

template <class T>
void read_list(std::istream& in, std::vector<T>& list) {
  std::size_t size = 0;
  in >> size;
  list.clear();
  for (std::uint64_t bits = 0; list.size() < size && in >> bits;) list.push_back(std::bit_cast<T>(bits));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const StoredVariable& variable) {
  const ElementDecoding& decoding = variable.decoding;
  out << std::quoted(variable.path) << std::quoted(variable.stamp) << std::quoted(variable.dataset)
      << variable.extent.offset << ' ' << variable.extent.record_size << ' ' << decoding.type.kind
      << decoding.type.width << ' ' << decoding.type.is_swapped << ' ' << decoding.is_boolean << ' '
      << decoding.unpacks_to_float32 << ' ';
  write_list(out, variable.shape);
  write_list(out, decoding.missing);
  for (const std::optional<double>& number : {decoding.scale, decoding.offset})
    write_list(out, number ? std::vector{*number} : std::vector<double>{});
  return out;
}

std::istream& operator>>(std::istream& in, StoredVariable& variable) {
  ElementDecoding& decoding = variable.decoding;
  in >> std::quoted(variable.path) >> std::quoted(variable.stamp) >> std::quoted(variable.dataset) >>
      variable.extent.offset >> variable.extent.record_size >> decoding.type.kind >> decoding.type.width >>
      decoding.type.is_swapped >> decoding.is_boolean >> decoding.unpacks_to_float32;
  read_list(in, variable.shape);
  read_list(in, decoding.missing);
  for (std::optional<double>* number : {&decoding.scale, &decoding.offset}) {
    std::vector<double> list;
    read_list(in, list);
    *number = list.empty() ? std::nullopt : std::optional{list[0]};
  }
  return in;
}

StoredVariable classic_variable(const InputFile& input, const NetcdfVariable& variable, FlatExtent extent) {
  StoredType type = stored_type(variable.type);
  type.is_swapped = type.width > 1 && std::endian::native == std::endian::little;
  return flat_variable(input, variable.shape, type, extent);
}

StoredVariable hdf5_variable(const InputFile& input, const Hdf5Layout& layout, const Shape& shape) {
  if (layout.shape.size() != shape.size()) fail("it is damaged: its dimensions do not fit its shape.");
  StoredVariable variable = flat_variable(input, shape, stored_type(layout.type), {layout.offset.value_or(0)});
  if (layout.offset && layout.shape == shape) return variable;
  variable.dataset = layout.name;
  if (layout.chunk.empty()) return variable;
  for (const Hdf5Filter& filter : layout.filters) {
    if (filter.is_available || can_decode_chunks(layout)) continue;
    fail("it needs the filter {} {}. Name the folder of its plugin in HDF5_PLUGIN_PATH, for the workers too.",
         filter.id, in_quotes(filter.name));
  }
  variable.is_compressed = !layout.filters.empty() || !layout.has_chunk_addresses;
  variable.storage_chunk = grown(layout.chunk, shape);
  if (!variable.is_compressed) variable.storage_chunk = shrunk(variable.storage_chunk);
  return variable;
}

std::unique_ptr<Hdf5Dataset> open_dataset_of(const Path& path, const std::string& variable) {
  // netCDF-C renames a variable that has the name of a dimension, and is not that dimension's coordinate.
  const std::string renamed = std::string{variable}.insert(variable.rfind('/') + 1, "_nc4_non_coord_");
  for (const std::string& name : {renamed, variable}) {
    if (std::unique_ptr<Hdf5Dataset> dataset = netcdf_library().open_dataset(path, name)) return dataset;
  }
  fail("it is damaged: no dataset holds the variable {}.", in_quotes(variable));
}

}  // namespace weft::detail::arrays
