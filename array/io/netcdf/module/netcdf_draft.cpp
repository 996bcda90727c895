// Makes a NetCDF 4 file.

#include <netcdf.h>

#include <weft/error.hpp>

#include "array/io/netcdf/module/calls.hpp"
#include "array/io/netcdf/module/files.hpp"

namespace weft::detail::arrays {
namespace {

constexpr const char* write_failure = "the disk may be full: ";

nc_type type_named(const std::string& name) {
  const std::map<std::string, nc_type> types{{"bool", NC_BYTE},     {"int32", NC_INT},      {"int64", NC_INT64},
                                             {"float32", NC_FLOAT}, {"float64", NC_DOUBLE}, {text_type, NC_STRING}};
  return types.at(name);
}

std::vector<const char*> pointers_to(const Texts& texts) {
  std::vector<const char*> pointers;
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

/// Stores one attribute, and returns the library's status.
struct AttributeWriter {
  int file, variable;
  const char* name;
  std::optional<nc_type> type;  ///< Numbers keep their own type unless this is given.

  int operator()(const Texts& texts) const {
    if (texts.size() == 1) return nc_put_att_text(file, variable, name, texts[0].size(), texts[0].data());
    return nc_put_att_string(file, variable, name, texts.size(), pointers_to(texts).data());
  }
  int operator()(const std::vector<std::int32_t>& values) const {
    return nc_put_att_int(file, variable, name, type.value_or(NC_INT), values.size(), values.data());
  }
  int operator()(const std::vector<std::int64_t>& values) const {
    return nc_put_att_long(file, variable, name, type.value_or(NC_INT64), values.size(), values.data());
  }
  int operator()(const std::vector<float>& values) const {
    return nc_put_att_float(file, variable, name, type.value_or(NC_FLOAT), values.size(), values.data());
  }
  int operator()(const std::vector<double>& values) const {
    return nc_put_att_double(file, variable, name, type.value_or(NC_DOUBLE), values.size(), values.data());
  }
};

class OpenDraft final : public NetcdfDraft {
 public:
  explicit OpenDraft(const std::string& path) {
    const LibraryLock lock;
    check_netcdf(nc_create(path.c_str(), NC_NETCDF4 | NC_NOCLOBBER, &file_), write_failure);
  }
  OpenDraft(const OpenDraft&) = delete;
  OpenDraft& operator=(const OpenDraft&) = delete;
  ~OpenDraft() override {
    const LibraryLock lock;
    if (is_open_) nc_close(file_);
  }

  void set_global_attributes(const RawAttributes& attrs) override {
    const LibraryLock lock;
    put_attributes(NC_GLOBAL, NC_NAT, attrs);
  }

  void define(const NetcdfVariable& variable) override {
    const LibraryLock lock;
    std::vector<int> dimensions;
    dimensions.reserve(variable.dims.size());
    for (std::size_t axis = 0; axis < variable.dims.size(); ++axis)
      dimensions.push_back(dimension(variable.dims[axis], variable.shape[axis]));
    const nc_type type = type_named(variable.type);
    int id = 0;
    check_netcdf(
        nc_def_var(file_, variable.name.c_str(), type, static_cast<int>(dimensions.size()), dimensions.data(), &id),
        "'" + variable.name + "' cannot name a variable: ");
    // A dimension of length 0 is unlimited, and its variables must have chunks.
    if (!dimensions.empty() && count_of(variable.shape) != 0)
      check_netcdf(nc_def_var_chunking(file_, id, NC_CONTIGUOUS, nullptr));
    if (type != NC_STRING) check_netcdf(nc_def_var_fill(file_, id, NC_NOFILL, nullptr));
    put_attributes(id, type, variable.attrs);
  }

  void write(const std::string& name, const Box& box, const char* elements) override {
    const LibraryLock lock;
    check_netcdf(nc_put_vara(file_, id_of(name), list_of<std::size_t>(box.start).data(),
                             list_of<std::size_t>(box.shape).data(), elements),
                 write_failure);
  }

  void write_texts(const std::string& name, const Texts& texts) override {
    const LibraryLock lock;
    check_netcdf(nc_put_var_string(file_, id_of(name), pointers_to(texts).data()), write_failure);
  }

  void close() override {
    const LibraryLock lock;
    is_open_ = false;
    check_netcdf(nc_close(file_), write_failure);
  }

 private:
  int dimension(const std::string& name, std::size_t length) {
    int id = 0;
    if (nc_inq_dimid(file_, name.c_str(), &id) != NC_NOERR)
      check_netcdf(nc_def_dim(file_, name.c_str(), length, &id), "'" + name + "' cannot name a dimension: ");
    std::size_t defined = 0;
    check_netcdf(nc_inq_dimlen(file_, id, &defined));
    if (defined != length) throw Error{"the dimension '" + name + "' has two lengths. Give each its own name."};
    return id;
  }

  void put_attributes(int variable, nc_type type, const RawAttributes& attrs) const {
    for (const auto& [name, value] : attrs) {
      AttributeWriter writer{file_, variable, name.c_str(), std::nullopt};
      if (name == "_FillValue" && variable != NC_GLOBAL) writer.type = type;
      check_netcdf(std::visit(writer, value), "the attribute '" + name + "' must be renamed or removed: ");
    }
  }

  [[nodiscard]] int id_of(const std::string& name) const {
    int id = 0;
    check_netcdf(nc_inq_varid(file_, name.c_str(), &id));
    return id;
  }

  int file_ = 0;
  bool is_open_ = true;
};

}  // namespace

std::unique_ptr<NetcdfDraft> create_netcdf_draft(const std::string& path) { return std::make_unique<OpenDraft>(path); }

}  // namespace weft::detail::arrays
