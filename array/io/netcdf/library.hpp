#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "array/base/shape.hpp"

/// What weft asks of netCDF-C and HDF5. The code in module/ implements it, and calls nothing in libweft. Any thread may
/// call these methods, which take turns. They throw Error with a cause, to which the caller adds the file's name.
namespace weft::detail::arrays {

using Texts = std::vector<std::string>;
using RawAttribute =
    std::variant<Texts, std::vector<std::int32_t>, std::vector<std::int64_t>, std::vector<float>, std::vector<double>>;
/// Attributes that are neither texts nor numbers are left out.
using RawAttributes = std::map<std::string, RawAttribute>;

/// The type of a NetcdfVariable whose elements are texts.
inline constexpr const char* text_type = "string";

struct NetcdfVariable {
  std::string name{};  ///< When it is read, the whole path, as in "/group/name".
  std::string type{};  ///< As `stored_type` takes it.
  /// These leave out the axis along which the characters of a text lie.
  Texts dims{};
  Shape shape{};
  RawAttributes attrs{};
};

/// A NetCDF file that is open for reading.
class NetcdfFile {
 public:
  virtual ~NetcdfFile() = default;
  /// `name` is a path from the root group. Returns nothing if there is no such variable.
  [[nodiscard]] virtual std::optional<NetcdfVariable> find(const std::string& name) const = 0;
  /// `path` is empty for the root group. Returns nothing if there is no such group.
  [[nodiscard]] virtual std::optional<RawAttributes> group_attributes(const std::string& path) const = 0;
  /// The paths of the variables of all groups.
  [[nodiscard]] virtual Texts variable_names() const = 0;
  [[nodiscard]] virtual Texts read_texts(const NetcdfVariable& variable) const = 0;
};

/// A NetCDF 4 file that is being made. Its variables are contiguous, and are not filled.
class NetcdfDraft {
 public:
  virtual ~NetcdfDraft() = default;
  virtual void set_global_attributes(const RawAttributes& attrs) = 0;
  /// Defines the variable, and those of its dimensions that are new.
  virtual void define(const NetcdfVariable& variable) = 0;
  /// The first write to a variable allocates all of it.
  virtual void write(const std::string& name, const Box& box, const char* elements) = 0;
  virtual void write_texts(const std::string& name, const Texts& texts) = 0;
  virtual void close() = 0;
};

struct Hdf5Filter {
  int id = 0;
  std::string name{};
  bool is_available = false;  ///< Whether the library can decode it.
};

/// How a dataset is stored.
struct Hdf5Layout {
  std::string name{};
  std::string type{};  ///< As `stored_type` takes it.
  Shape shape{};
  Shape chunk{};                      ///< Empty unless the dataset has chunks.
  std::vector<Hdf5Filter> filters{};  ///< In the order of encoding.
  /// Where the elements start in the file, if they lie there in one run.
  std::optional<std::uint64_t> offset{};
  bool has_raw_chunks = false;       ///< Whether `find_chunk` and `read_chunk` may be called.
  bool has_chunk_addresses = false;  ///< Whether `find_chunk` gives addresses.
};

/// A chunk as it is stored.
struct RawChunk {
  std::uint64_t size = 0;
  /// These are known only with `has_chunk_addresses`. A bit is set for each filter that this chunk has not been
  /// through.
  std::uint64_t address = 0;
  std::uint32_t skipped_filters = 0;
};

/// A dataset that is open for reading. A chunk is named by the index of its first element.
class Hdf5Dataset {
 public:
  virtual ~Hdf5Dataset() = default;
  [[nodiscard]] virtual const Hdf5Layout& layout() const = 0;
  [[nodiscard]] virtual RawAttributes attributes() const = 0;
  /// Returns nothing for a chunk that was never written.
  [[nodiscard]] virtual std::optional<RawChunk> find_chunk(const Shape& start) const = 0;
  /// Reads a chunk without decoding it, and returns its `skipped_filters`.
  virtual std::uint32_t read_chunk(const Shape& start, std::span<char> out) const = 0;
  /// Has the library read and decode a box. Beyond the dataset's shape, the elements are its fill value.
  virtual void read(const Box& box, char* out) const = 0;
};

class NetcdfLibrary {
 public:
  virtual ~NetcdfLibrary() = default;
  [[nodiscard]] virtual std::unique_ptr<NetcdfFile> open(const std::string& path) const = 0;
  [[nodiscard]] virtual std::unique_ptr<NetcdfDraft> create(const std::string& path) const = 0;
  /// Returns null if there is no such dataset.
  [[nodiscard]] virtual std::unique_ptr<Hdf5Dataset> open_dataset(const std::string& path,
                                                                  const std::string& name) const = 0;
  [[nodiscard]] virtual Texts dataset_names(const std::string& path) const = 0;
};

/// Loads the module on the first call. Throws Error if that fails.
[[nodiscard]] const NetcdfLibrary& netcdf_library();

}  // namespace weft::detail::arrays

/// The module's only exported function.
extern "C" [[gnu::visibility("default")]] const weft::detail::arrays::NetcdfLibrary* weft_netcdf_library();
