// Implements from_netcdf, from_hdf5 and netcdf_attrs.

#include <algorithm>

#include <weft/array/netcdf.hpp>

#include "array/base/array_access.hpp"
#include "array/base/block_bytes.hpp"
#include "array/io/cf_packing.hpp"
#include "array/io/netcdf/attributes.hpp"
#include "array/io/netcdf/joined_files.hpp"
#include "array/io/netcdf/joined_metadata.hpp"
#include "array/io/netcdf/variable_reader.hpp"
#include "array/metadata/cf_variables.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

/// The coordinate whose bounds a variable holds. All is empty for any other variable.
struct BoundsOwner {
  std::string name{};
  std::string units{};  ///< Those of the bounds, which are the coordinate's unless they have their own.
  bool is_climatology = false;
};

/// What one file holds of the array.
struct FileContents {
  StoredVariable variable;
  Metadata metadata;
  BoundsOwner owner{};
};

/// The dimension along which a file is joined to earlier ones. It is nothing for the first file.
using JoinDimension = std::optional<std::string>;
using FileOpener = std::function<FileContents(const Path&, const JoinDimension&)>;

/// Thousands of files may follow the first, so only their small parts of joined coordinates are read at once. Their
/// other coordinates are read if they are compared, and are not kept.
bool is_read_later(const NetcdfVariable& coordinate, const JoinDimension& dimension) {
  constexpr std::int64_t max_kept_elements = 4096;
  if (!dimension) return false;
  if (std::ranges::count(coordinate.dims, *dimension) == 0) return true;
  return coordinate.shape.size() > 1 && element_count(coordinate.shape) > max_kept_elements;
}

[[noreturn]] void fail_to_find(const char* kind, const std::string& name, const Texts& names) {
  fail("it has no {} {}. It has {}.", kind, in_quotes(name),
       names.empty() ? "none" : printable(shortened(joined(names), 1000)));
}

/// Applies the CF packing to the variable, and returns the attributes that remain.
Attributes unpack(StoredVariable& variable, const RawAttributes& raw, bool decode_cf) {
  Attributes attrs = attributes_from(raw);
  if (!decode_cf) return attrs;
  read_cf_packing(attrs, std::nullopt, variable.decoding);
  return without_packing(std::move(attrs));
}

StoredValues values_of(const StoredVariable& variable, const std::string& name) {
  const auto read = [variable](const Box& box) {
    Block block{variable.decoding.dtype(), box.shape};
    with_path_in_errors("read", variable.path, [&] { open_variable(variable)->read(box, writable_bytes_of(block)); });
    return block;
  };
  return {variable.shape, variable.decoding.dtype(), fmt::format("{} {} {}", variable.path, variable.stamp, name),
          read};
}

/// Describes the variables of one NetCDF file.
class NetcdfInput {
 public:
  explicit NetcdfInput(const Path& path)
      : input_{path},
        classic_layout_{input_.is_classic ? read_classic_layout(input_.file) : decltype(classic_layout_){}},
        file_{netcdf_library().open(path)} {}

  [[nodiscard]] FileContents contents(const std::string& name, bool decode_cf, const JoinDimension& dimension) const {
    const std::optional<NetcdfVariable> variable = file_->find(name);
    if (!variable) fail_to_find("variable", name, file_->variable_names());
    StoredVariable stored = locate(*variable);
    Attributes attrs = unpack(stored, variable->attrs, decode_cf);
    const Path whole_name = variable->name;
    const auto open = [&](const std::string& other) { return coordinate(whole_name.parent_path(), other, dimension); };
    return {std::move(stored),
            read_cf_variables(whole_name.filename(), variable->shape, variable->dims, std::move(attrs), open),
            owner_of(*variable)};
  }

  [[nodiscard]] Attributes group_attributes(const std::string& group) const {
    std::optional<RawAttributes> raw = file_->group_attributes(group);
    if (!raw) fail("it has no group {}. Name none for the attributes of the file.", in_quotes(group));
    // Some converters copy this into NetCDF 3, and netCDF-C refuses to write it.
    raw->erase("_NCProperties");
    return attributes_from(*raw);
  }

 private:
  [[nodiscard]] StoredVariable locate(const NetcdfVariable& variable) const {
    if (!input_.is_classic)
      return hdf5_variable(input_, open_dataset_of(input_.path, variable.name)->layout(), variable.shape);
    const auto extent = classic_layout_.find(variable.name.substr(1));
    if (extent == classic_layout_.end()) fail("its header is damaged. Copy or write it again.");
    return classic_variable(input_, variable, extent->second);
  }

  /// This reads the attributes of the whole group, so it does that only for pairs, as the bounds of times are.
  [[nodiscard]] BoundsOwner owner_of(const NetcdfVariable& bounds) const {
    if (bounds.shape.empty() || bounds.shape.back() != 2) return {};
    const Path path = bounds.name;
    const std::string own_units = text_of(attributes_from(bounds.attrs), "units");
    for (const std::string& name : file_->variable_names()) {
      const Path other = "/" + name;
      if (other.parent_path() != path.parent_path()) continue;
      const Attributes attrs = attributes_from(file_->find(name).value_or(NetcdfVariable{}).attrs);
      const auto names_them = [&](const char* key) { return Path{text_of(attrs, key)}.filename() == path.filename(); };
      if (names_them("bounds") || names_them("climatology"))
        return {other.filename(), own_units.empty() ? text_of(attrs, "units") : own_units, !names_them("bounds")};
    }
    return {};
  }

  /// Looks in the group, and then in those around it.
  [[nodiscard]] std::optional<Coordinate> coordinate(Path group, const std::string& name,
                                                     const JoinDimension& dimension) const {
    std::optional<NetcdfVariable> variable;
    while (!(variable = file_->find((group / name).lexically_normal())) && group.has_filename())
      group = group.parent_path();
    if (!variable) return std::nullopt;
    const std::string own_name = Path{variable->name}.filename();
    if (variable->type == text_type) {
      variable->attrs.erase("_Encoding");
      return Coordinate::from_texts(own_name, variable->dims, file_->read_texts(*variable),
                                    without_packing(attributes_from(variable->attrs)));
    }
    StoredVariable stored = locate(*variable);
    Attributes attrs = unpack(stored, variable->attrs, true);
    StoredValues values = values_of(stored, variable->name);
    values.is_slow = is_read_later(*variable, dimension);
    return stored_coordinate(own_name, variable->dims, std::move(attrs), std::move(values));
  }

  InputFile input_;
  std::map<std::string, FlatExtent> classic_layout_;
  std::unique_ptr<NetcdfFile> file_;
};

FileContents hdf5_contents(const Path& path, const std::string& name, bool decode_cf) {
  const InputFile input{path};
  if (input.is_classic) fail("it is NetCDF 3, which is not HDF5. Use from_netcdf.");
  const std::unique_ptr<Hdf5Dataset> dataset = netcdf_library().open_dataset(path, name);
  if (!dataset) fail_to_find("dataset", name, netcdf_library().dataset_names(path));
  StoredVariable stored = hdf5_variable(input, dataset->layout(), dataset->layout().shape);
  Attributes attrs = unpack(stored, dataset->attributes(), decode_cf);
  Texts dims;
  if (const auto labels = attrs.find("DIMENSION_LABELS");
      labels != attrs.end() && labels->second.kind() != Attribute::Kind::numbers)
    dims = labels->second.texts();
  if (dims.size() != stored.shape.size()) dims.clear();
  // With these, HDF5 and netCDF-C keep track of dimensions.
  if (text_of(attrs, "CLASS") == "DIMENSION_SCALE")
    std::erase_if(attrs, [](const auto& one) { return one.first == "CLASS" || one.first == "NAME"; });
  for (const char* key : {"DIMENSION_LABELS", "_Netcdf4Dimid", "_Netcdf4Coordinates"}) attrs.erase(key);
  Metadata metadata = read_cf_variables(name, stored.shape, dims, {}, [](const std::string&) { return std::nullopt; });
  metadata.attrs = std::move(attrs);
  return {std::move(stored), std::move(metadata)};
}

JoinAxis join_axis(const FileContents& first, std::int64_t axis, const std::string& dimension) {
  if (!dimension.empty()) {
    const std::optional<std::size_t> known = first.metadata.axis_of(dimension);
    return {known.value_or(0), !known};
  }
  if (axis == 0) return {};
  return {static_cast<std::size_t>(normalize_axes({axis}, first.variable.shape)[0])};
}

void check_bounds_units(const Path& path, const BoundsOwner& owner, const Path& first_path, const BoundsOwner& first) {
  if (owner.units.empty() || first.units.empty() || owner.units == first.units) return;
  const std::string fix = first.is_climatology
                              ? "Open the two apart"
                              : fmt::format(
                                    "For times in common units, open a variable that has this coordinate, and "
                                    "use `coord(\"{}\").bounds()`",
                                    printable(first.name));
  fail_to_join(path, first_path,
               fmt::format("its bounds of {} have the units {}, and not {}", in_quotes(owner.name),
                           in_quotes(owner.units), in_quotes(first.units)),
               fix.c_str());
}

array::Array array_from_files(const array::Paths& patterns, const FileOpener& open, const Shape& chunks,
                              std::int64_t axis, std::string dimension) {
  const std::vector<Path> paths = expand_paths(patterns);
  std::optional<JoinedFiles> files;
  std::optional<JoinedMetadata> metadata;
  BoundsOwner first_owner;
  bool has_false_attributes = false;
  for (const Path& path : paths) {
    FileContents contents =
        with_path_in_errors("read", path, [&] { return open(path, files ? JoinDimension{dimension} : std::nullopt); });
    has_false_attributes |= is_misread(contents.metadata.attrs, contents.variable.decoding);
    if (files) {
      check_bounds_units(path, contents.owner, paths[0], first_owner);
      files->add(std::move(contents.variable));
      metadata->add(path, contents.metadata);
      continue;
    }
    first_owner = contents.owner;
    with_path_in_errors("read", path, [&] {
      const JoinAxis joined = join_axis(contents, axis, dimension);
      if (dimension.empty() && paths.size() > 1 && !contents.metadata.dims.empty())
        dimension = contents.metadata.dims[joined.number];
      files.emplace(joined).add(std::move(contents.variable));
      metadata.emplace(path, std::move(contents.metadata), dimension, joined.is_new);
    });
  }
  return with_path_in_errors("read", patterns[0], [&] {
    Metadata whole = std::move(*metadata).finish();
    if (has_false_attributes) whole.attrs.clear();
    return ArrayAccess::with_metadata(files->to_array(chunks), share(std::move(whole)));
  });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

Array from_netcdf(const Paths& paths, const std::string& variable, const FromNetcdfOptions& options) {
  const auto open = [&](const std::filesystem::path& path, const detail::arrays::JoinDimension& dimension) {
    return detail::arrays::NetcdfInput{path}.contents(variable, options.decode_cf, dimension);
  };
  return detail::arrays::array_from_files(paths, open, options.chunks, options.axis, options.concat_dim);
}

Array from_hdf5(const Paths& paths, const std::string& dataset, const FromHdf5Options& options) {
  const auto open = [&](const std::filesystem::path& path, const detail::arrays::JoinDimension&) {
    return detail::arrays::hdf5_contents(path, dataset, options.decode_cf);
  };
  return detail::arrays::array_from_files(paths, open, options.chunks, options.axis, "");
}

Attributes netcdf_attrs(const Paths& paths, const std::string& group) {
  const std::filesystem::path path = detail::arrays::expand_paths(paths).front();
  return detail::arrays::with_path_in_errors("read", path,
                                             [&] { return detail::arrays::NetcdfInput{path}.group_attributes(group); });
}

}  // namespace weft::array
