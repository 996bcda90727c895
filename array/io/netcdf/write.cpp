// Implements Array::to_netcdf. The client lays the file out with netCDF-C, and the workers then fill the run of it that
// holds the array, without the libraries.

#include <algorithm>
#include <array>
#include <limits>

#include <weft/array/netcdf.hpp>

#include "array/base/array_access.hpp"
#include "array/base/block_bytes.hpp"
#include "array/base/grid.hpp"
#include "array/io/layout.hpp"
#include "array/io/netcdf/attributes.hpp"
#include "array/io/netcdf/stored_variable.hpp"
#include "array/io/staging.hpp"
#include "array/metadata/cf_variables.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

void check_options(const array::ToNetcdfOptions& options, std::size_t axes) {
  if (options.variable.empty()) fail("the array needs a name in the file. Give `{{.variable = \"name\"}}`.");
  if (options.variable.find_first_of({"/\0", 2}) != std::string::npos)
    fail("{} cannot name a variable. Use a name without slashes.", in_quotes(options.variable));
  if (!options.dimensions.empty() && options.dimensions.size() != axes)
    fail("it has {} for an array with ndim {}. Name each axis.", counted(options.dimensions.size(), "dimension name"),
         axes);
}

NetcdfVariable definition_of(const std::string& name, std::optional<DType> dtype, Texts dims, Shape shape,
                             const Attributes& attrs) {
  NetcdfVariable variable{name, dtype ? name_of(*dtype) : text_type, std::move(dims), std::move(shape),
                          raw_attributes(attrs)};
  if (dtype == DType::boolean) variable.attrs["dtype"] = Texts{"bool"};
  return variable;
}

void write_coordinate(NetcdfDraft& draft, const Coordinate& coordinate) {
  const Shape shape = coordinate.shape();
  if (element_count(shape) == 0) return;
  if (coordinate.is_text()) return draft.write_texts(coordinate.name(), valid_texts(coordinate.texts()));
  const Grid grid = grid_for(shape, {}, DType::float64);
  const Shape counts = chunk_counts(grid);
  Shape index = repeated(shape.size(), 0);
  do {
    const Box box = box_of(grid, index);
    draft.write(coordinate.name(), box, bytes_of(std::get<Block>(read_box(coordinate, box))));
  } while (advance(index, counts));
}

/// Writes all but the array's elements, and returns the offset at which those belong.
std::uint64_t write_outline(const Path& path, const array::Array& array, const array::ToNetcdfOptions& options) {
  const std::string& name = options.variable;
  const CfVariables variables =
      cf_variables_of(name, array.shape(), ArrayAccess::metadata(array).get(), options.dimensions);
  if (!variables.name_conflict.empty())
    fail("{} cannot name the variable: {}. Give another `variable`.", in_quotes(name), variables.name_conflict);
  NetcdfVariable main = definition_of(name, array.dtype(), variables.dims, array.shape(), variables.attrs);
  // Other programs than xarray take NaN for a missing value only if they are told.
  if (stored_type(array.dtype()).kind == 'f' && !main.attrs.contains("missing_value"))
    main.attrs.try_emplace("_FillValue", std::vector{std::numeric_limits<double>::quiet_NaN()});

  const std::unique_ptr<NetcdfDraft> draft = netcdf_library().create(path);
  draft->set_global_attributes(raw_attributes(options.global_attrs));
  draft->define(main);
  for (const Coordinate& other : variables.others)
    draft->define(definition_of(other.name(), dtype_of(other), other.dims(), other.shape(), other.attrs()));
  for (const Coordinate& other : variables.others) write_coordinate(*draft, other);
  const std::array<char, 8> zero{};
  if (array.size() != 0) draft->write(name, {repeated(array.ndim(), 0), repeated(array.ndim(), 1)}, zero.data());
  draft->close();
  if (array.size() == 0) return 0;

  // netCDF-C may have normalised the name.
  const std::string stored_name = netcdf_library().open(path)->find(name).value().name;
  const Hdf5Layout layout = open_dataset_of(path, stored_name)->layout();
  if (!layout.offset || layout.shape != array.shape())
    fail("netCDF-C has not stored the variable in one run, as it was told to.");
  return *layout.offset;
}

void write_signature(const Path& path, std::string_view signature) {
  File file = File::open_for_writing(path, 0);
  file.write(0, signature);
  file.touch();
  file.sync_and_close();
}

void write_netcdf_chunk(const Block& block, const Box& box, const Shape& shape, std::uint64_t start,
                        const std::string& path) {
  with_path_in_errors("write", path, [&] {
    File file = File::open_for_writing(path, 0);
    write_box(file, start, shape, box, block);
    file.sync_and_close();
  });
}
WEFT_TASK(write_netcdf_chunk, "weft.array.to_netcdf");

void write_netcdf(const Client& client, const array::Array& array, const std::string& path,
                  const array::ToNetcdfOptions& options) {
  std::optional<StagingFolder> staging;
  const std::uint64_t start = with_path_in_errors("write", path, [&] {
    check_options(options, array.ndim());
    const Path target = fs::weakly_canonical(full_path(path));
    if (fs::exists(target) && !fs::is_regular_file(target)) fail("it is there, and is no file. Choose another name.");
    const Path draft = staging.emplace(target).staged_path();
    const std::uint64_t offset = write_outline(draft, array, options);
    // Without its signature, the unfinished file cannot be opened.
    write_signature(draft, std::string(hdf5_signature.size(), '\0'));
    return offset;
  });
  write_chunks(client, with_long_runs(array), [&](const Box& box, const Future<Block>& block) {
    return client.submit(write_netcdf_chunk, block, box, array.shape(), start, staging->staged_path().native());
  });
  with_path_in_errors("write", path, [&] {
    write_signature(staging->staged_path(), hdf5_signature);
    staging->commit();
  });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

void Array::to_netcdf(const Client& client, const std::string& path, const ToNetcdfOptions& options) const {
  detail::arrays::write_netcdf(client, *this, path, options);
}

}  // namespace weft::array
