// Reads the description of a NetCDF file's variables, and their texts.

#include <netcdf.h>

#include <array>

#include <weft/error.hpp>

#include "array/io/netcdf/module/calls.hpp"
#include "array/io/netcdf/module/files.hpp"

namespace weft::detail::arrays {
namespace {

using Name = std::array<char, NC_MAX_NAME + 1>;

constexpr std::size_t max_texts = std::size_t{1} << 26, max_characters = std::size_t{1} << 30;

struct VariableId {
  int group = 0, variable = 0;
};

/// The type as `stored_type` takes it.
std::string type_name(int group, nc_type type) {
  constexpr std::array<const char*, NC_STRING + 1> atomic{"none", "i1", text_type, "i2", "i4", "f4",     "f8",
                                                          "u1",   "u2", "u4",      "i8", "u8", text_type};
  if (type <= NC_STRING) return atomic.at(type);
  nc_type base = NC_NAT;
  int kind = 0;
  check_netcdf(nc_inq_user_type(group, type, nullptr, nullptr, &base, nullptr, &kind));
  return kind == NC_ENUM ? atomic.at(base) : kind == NC_COMPOUND ? "struct" : kind == NC_VLEN ? "vlen" : "opaque";
}

/// `read` fills a list of strings that the library has allocated.
template <class Read>
Texts read_strings(std::size_t count, Read read) {
  std::vector<char*> pointers(count);
  check_netcdf(read(pointers.data()));
  Texts texts;
  for (const char* text : pointers) texts.emplace_back(text != nullptr ? text : "");
  nc_free_string(count, pointers.data());
  return texts;
}

std::optional<RawAttribute> read_attribute(VariableId id, const char* name) {
  nc_type type = NC_NAT;
  std::size_t count = 0;
  check_netcdf(nc_inq_att(id.group, id.variable, name, &type, &count));
  const auto numbers = [&]<class T>(int (*get)(int, int, const char*, T*)) {
    std::vector<T> values(count);
    if (count != 0) check_netcdf(get(id.group, id.variable, name, values.data()));
    return values;
  };
  switch (type) {
    case NC_CHAR: {
      const std::vector<char> characters = numbers(nc_get_att_text);
      return split_texts({characters.begin(), characters.end()}, 1);
    }
    case NC_STRING:
      return read_strings(count, [&](char** out) { return nc_get_att_string(id.group, id.variable, name, out); });
    case NC_BYTE:
    case NC_UBYTE:
    case NC_SHORT:
    case NC_USHORT:
    case NC_INT:
      return numbers(nc_get_att_int);
    case NC_UINT:
    case NC_INT64: {
      const std::vector<long long> values = numbers(nc_get_att_longlong);
      return std::vector<std::int64_t>(values.begin(), values.end());
    }
    case NC_FLOAT:
      return numbers(nc_get_att_float);
    case NC_UINT64:
    case NC_DOUBLE:
      return numbers(nc_get_att_double);
    default:
      return std::nullopt;
  }
}

RawAttributes read_attributes(VariableId id) {
  RawAttributes attrs;
  int count = 0;
  check_netcdf(nc_inq_varnatts(id.group, id.variable, &count));
  for (int number = 0; number < count; ++number) {
    Name key{};
    check_netcdf(nc_inq_attname(id.group, id.variable, number, key.data()));
    if (std::optional<RawAttribute> value = read_attribute(id, key.data()))
      attrs.emplace(key.data(), std::move(*value));
  }
  return attrs;
}

std::string path_of(VariableId id) {
  std::size_t length = 0;
  check_netcdf(nc_inq_grpname_full(id.group, &length, nullptr));
  std::string path(length, '\0');
  check_netcdf(nc_inq_grpname_full(id.group, nullptr, path.data()));
  Name name{};
  check_netcdf(nc_inq_varname(id.group, id.variable, name.data()));
  return (path == "/" ? path : path + "/") + name.data();
}

void add_dimensions(VariableId id, NetcdfVariable& variable) {
  int count = 0;
  check_netcdf(nc_inq_varndims(id.group, id.variable, &count));
  std::vector<int> dimensions(count);
  if (count != 0) check_netcdf(nc_inq_vardimid(id.group, id.variable, dimensions.data()));
  for (const int dimension : dimensions) {
    Name name{};
    std::size_t length = 0;
    check_netcdf(nc_inq_dim(id.group, dimension, name.data(), &length));
    variable.dims.emplace_back(name.data());
    variable.shape.push_back(static_cast<std::int64_t>(length));
  }
}

nc_type type_of(VariableId id) {
  nc_type type = NC_NAT;
  check_netcdf(nc_inq_vartype(id.group, id.variable, &type));
  return type;
}

void add_variable_names(int group, Texts& names) {
  int count = 0;
  check_netcdf(nc_inq_nvars(group, &count));
  for (int variable = 0; variable < count; ++variable) names.push_back(path_of({group, variable}).substr(1));
  check_netcdf(nc_inq_grps(group, &count, nullptr));
  std::vector<int> children(count);
  if (count != 0) check_netcdf(nc_inq_grps(group, nullptr, children.data()));
  for (const int child : children) add_variable_names(child, names);
}

class OpenFile final : public NetcdfFile {
 public:
  explicit OpenFile(const std::string& path) {
    const LibraryLock lock;
    const int status = nc_open(path.c_str(), NC_NOWRITE, &root_);
    // netCDF-C does not pass on the cause that HDF5 has found.
    if (status == NC_EHDFERR) {
      static_cast<void>(Hdf5Id{H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)});
      check_netcdf(status, "it is damaged, is HDF5 that only from_hdf5 reads, or is " + newer_than_library() + ": ");
    }
    check_netcdf(status, "it is damaged, or is HDF5 that only from_hdf5 reads: ");
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() override {
    const LibraryLock lock;
    nc_close(root_);
  }

  [[nodiscard]] std::optional<NetcdfVariable> find(const std::string& name) const override {
    const LibraryLock lock;
    const std::optional<VariableId> id = id_of(name);
    if (!id) return std::nullopt;
    NetcdfVariable variable{path_of(*id), type_name(id->group, type_of(*id))};
    add_dimensions(*id, variable);
    if (type_of(*id) == NC_CHAR && !variable.dims.empty()) {
      variable.dims.pop_back();
      variable.shape.pop_back();
    }
    variable.attrs = read_attributes(*id);
    return variable;
  }

  [[nodiscard]] std::optional<RawAttributes> group_attributes(const std::string& path) const override {
    const LibraryLock lock;
    const std::optional<int> group = group_of(path + '/');
    if (!group) return std::nullopt;
    return read_attributes({*group, NC_GLOBAL});
  }

  [[nodiscard]] Texts variable_names() const override {
    const LibraryLock lock;
    Texts names;
    add_variable_names(root_, names);
    return names;
  }

  [[nodiscard]] Texts read_texts(const NetcdfVariable& variable) const override {
    const LibraryLock lock;
    const VariableId id = id_of(variable.name).value();
    const std::size_t count = count_of(variable.shape, max_texts);
    if (count == 0) return {};
    if (type_of(id) == NC_STRING)
      return read_strings(count, [&](char** out) { return nc_get_var_string(id.group, id.variable, out); });
    NetcdfVariable stored;
    add_dimensions(id, stored);
    std::string characters(count_of(stored.shape, max_characters), '\0');
    check_netcdf(nc_get_var_text(id.group, id.variable, characters.data()));
    return split_texts(characters, count);
  }

 private:
  /// The group that the path names up to its last slash.
  [[nodiscard]] std::optional<int> group_of(std::string_view path) const {
    int group = root_;
    for (std::size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/')) {
      const std::string name{path.substr(0, slash)};
      path.remove_prefix(slash + 1);
      if (name.empty()) continue;
      // In NetCDF 3, the library gives the root group for any name.
      const int parent = group;
      if (nc_inq_grp_ncid(parent, name.c_str(), &group) != NC_NOERR || group == parent) return std::nullopt;
    }
    return group;
  }

  [[nodiscard]] std::optional<VariableId> id_of(const std::string& path) const {
    const std::optional<int> group = group_of(path);
    if (!group) return std::nullopt;
    VariableId id{*group};
    if (nc_inq_varid(id.group, path.substr(path.rfind('/') + 1).c_str(), &id.variable) != NC_NOERR) return std::nullopt;
    return id;
  }

  int root_ = 0;
};

}  // namespace

std::unique_ptr<NetcdfFile> open_netcdf_file(const std::string& path) { return std::make_unique<OpenFile>(path); }

}  // namespace weft::detail::arrays
