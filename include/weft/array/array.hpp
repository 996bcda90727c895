#pragma once

#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include <weft/array/block.hpp>
#include <weft/client.hpp>

namespace weft::array {

/// Where the chunk that a task of `map_blocks` receives lies in its array.
struct BlockInfo {
  Shape chunk_location{};  ///< The index of the chunk along each axis.
  Shape num_chunks{};      ///< How many chunks lie along each axis.
  Shape start{};           ///< The index of the chunk's first element.
  Shape shape{};           ///< The shape of the whole array.

  template <class A>
  void serialize(A& a) {
    a(chunk_location, num_chunks, start, shape);
  }
};

/// As an argument of `map_blocks` or `map_overlap`, `block_info` stands for each chunk's BlockInfo.
struct BlockInfoPlaceholder {};
inline constexpr BlockInfoPlaceholder block_info{};

class Attribute;
class Coordinate;
class GroupBy;
class Rolling;
struct OverlapOptions;
struct RollingOptions;
struct ToNetcdfOptions;
using Attributes = std::map<std::string, Attribute>;

}  // namespace weft::array

namespace weft::detail::arrays {

struct Metadata;
struct Node;
using BlockTask = std::function<Future<array::Block>(const Client&, const std::vector<Future<array::Block>>&,
                                                     const array::BlockInfo&)>;

/// What a task of `map_blocks` gets for one of the further arguments.
template <class T>
const auto& chunk_argument(const T& argument, const array::BlockInfo& info) {
  if constexpr (std::same_as<T, array::BlockInfoPlaceholder>)
    return info;
  else
    return argument;
}

/// Calls `function` with the chunk of one array, and the further arguments.
// NOLINTBEGIN(performance-unnecessary-value-param): by value, so that arrays and functions decay.
template <class F, class... As>
BlockTask task_of_one_block(F function, As... arguments) {
  return [=](const Client& client, const std::vector<Future<array::Block>>& blocks,
             [[maybe_unused]] const array::BlockInfo& info) {
    return client.submit(function, blocks.front(), arrays::chunk_argument(arguments, info)...);
  };
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace weft::detail::arrays

namespace weft::array {

/// As a chunk length, lets weft choose that length. -1 means the whole axis, and an empty list `{}` lets weft choose
/// every length.
inline constexpr std::int64_t automatic = std::numeric_limits<std::int64_t>::min();

/// What `Array::slice` takes of one axis, as in Python: `3`, `{2, 10}`, `{2, {}}`, `{{}, {}, -1}`, or `{}` for all of
/// it.
class Slice {
 public:
  Slice() = default;
  template <std::integral T>
  Slice(T index) : kind_{Kind::index}, start_{static_cast<std::int64_t>(index)} {}
  Slice(std::optional<std::int64_t> start, std::optional<std::int64_t> stop, detail::arrays::Integer step = 1)
      : start_{start}, stop_{stop}, step_{step.value} {}

  /// Adds an axis of length 1.
  [[nodiscard]] static Slice newaxis() {
    Slice slice;
    slice.kind_ = Kind::added;
    return slice;
  }

 private:
  friend class Array;
  enum class Kind : std::uint8_t { range, index, added };

  Kind kind_ = Kind::range;
  std::optional<std::int64_t> start_, stop_;
  std::int64_t step_ = 1;
};

/// Options of the reductions, with NumPy's names.
struct ReduceOptions {
  bool keepdims = false;  ///< Reduced axes stay, with length 1.
  int ddof = 0;           ///< `var` and `std` divide by the number of elements minus `ddof`.
};

/// Describes the blocks that the function of `map_blocks` returns, where they differ from the blocks that it takes.
struct MapOptions {
  std::optional<DType> dtype{};
  /// The lengths of the chunks along each axis, as `Array::chunks` gives them. The number of chunks must stay the same.
  std::optional<std::vector<Shape>> chunks{};
};

struct FromZarrOptions {
  std::optional<Shape> chunks{};  ///< The chunk lengths of the array. By default those of the store.
  /// For a variable of xarray's, false gives the stored numbers, without masks, `scale_factor` or `add_offset`.
  bool decode_cf = true;
  /// If a name is given, the path is a Zarr group or a zip file of one, and this is the array in it.
  std::string variable{};
};

struct ToZarrOptions {
  std::optional<int> zarr_format{};  ///< 2 or 3. By default the version of the enclosing group, or else 3.
  bool compress = true;              ///< Whether chunks are compressed with zstd.
  /// If a name is given, the path is a Zarr group, as xarray expects. The group is created if necessary, and the array
  /// is stored in it under this name.
  std::string variable{};
  std::vector<std::string> dimensions{};  ///< A name for each axis.
};

/// A lazy n-dimensional array in chunks. It never changes, copies are cheap, and any thread may use it. Nothing runs
/// until a method takes a client, whose options the tasks get. Bad shapes and axes throw Error at once.
///
///     const Array x = random({100'000, 1000}, {10'000, 1000}, 1);
///     const Block means = sqrt(x).mean({0}).compute(client);
class WEFT_API Array {
 public:
  /// Makes an array without elements.
  Array();

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] std::size_t ndim() const { return shape().size(); }
  [[nodiscard]] std::int64_t size() const;
  /// For each axis, the lengths of the chunks along it.
  [[nodiscard]] std::vector<Shape> chunks() const;

  /// The name of each axis, or none if the array has no names.
  [[nodiscard]] std::vector<std::string> dims() const;
  /// The number of the axis with this name.
  [[nodiscard]] std::int64_t get_axis_num(const std::string& dimension) const;
  [[nodiscard]] Attributes attrs() const;
  [[nodiscard]] std::vector<Coordinate> coords() const;
  [[nodiscard]] Coordinate coord(const std::string& name) const;
  /// These give the same array with other names or attributes, or with a coordinate added or replaced.
  [[nodiscard]] Array with_dims(const std::vector<std::string>& dimensions) const;
  [[nodiscard]] Array with_attrs(const Attributes& attributes) const;
  [[nodiscard]] Array with_coord(const Coordinate& coordinate) const;

  [[nodiscard]] Array astype(DType dtype) const;
  /// `x[2:10, 3, ::-1]` is `x.slice({{2, 10}, 3, {{}, {}, -1}})`. Axes that are not named stay whole.
  [[nodiscard]] Array slice(const std::vector<Slice>& slices) const;
  /// Reverses the axes.
  [[nodiscard]] Array transpose() const;
  [[nodiscard]] Array transpose(const Shape& axes) const;
  [[nodiscard]] Array rechunk(const Shape& chunks) const;
  /// The same elements in C order. One length may be -1, which stands for what the others leave.
  [[nodiscard]] Array reshape(const Shape& shape) const;
  /// The elements at `indices` along `axis`, in that order. Indices may repeat, and negative ones count from the end.
  [[nodiscard]] Array take(const std::vector<std::int64_t>& indices, std::int64_t axis) const;

  /// Reductions over the given axes, which may be negative. The overloads without arguments reduce all axes. As in
  /// NumPy, `{}` reduces none.
  [[nodiscard]] Array sum(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array mean(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array min(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array max(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array var(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array std(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array any(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array all(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array sum() const { return sum(all_axes()); }
  [[nodiscard]] Array mean() const { return mean(all_axes()); }
  [[nodiscard]] Array min() const { return min(all_axes()); }
  [[nodiscard]] Array max() const { return max(all_axes()); }
  [[nodiscard]] Array var() const { return var(all_axes()); }
  [[nodiscard]] Array std() const { return std(all_axes()); }
  [[nodiscard]] Array any() const { return any(all_axes()); }
  [[nodiscard]] Array all() const { return all(all_axes()); }

  /// Reductions that skip NaN. Where every element is NaN, `nansum` gives 0 and the others give NaN.
  [[nodiscard]] Array nansum(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array nanmean(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array nanmin(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array nanmax(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array nanvar(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array nanstd(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array nansum() const { return nansum(all_axes()); }
  [[nodiscard]] Array nanmean() const { return nanmean(all_axes()); }
  [[nodiscard]] Array nanmin() const { return nanmin(all_axes()); }
  [[nodiscard]] Array nanmax() const { return nanmax(all_axes()); }
  [[nodiscard]] Array nanvar() const { return nanvar(all_axes()); }
  [[nodiscard]] Array nanstd() const { return nanstd(all_axes()); }

  /// The index of the first lowest or highest element, or of the first NaN. Without an axis, it is an index in C order.
  [[nodiscard]] Array argmin(std::int64_t axis, ReduceOptions options = {}) const;
  [[nodiscard]] Array argmax(std::int64_t axis, ReduceOptions options = {}) const;
  [[nodiscard]] Array argmin() const;
  [[nodiscard]] Array argmax() const;
  /// The running sum along `axis`.
  [[nodiscard]] Array cumsum(std::int64_t axis) const;

  /// Groups the positions along `axis` that have equal labels, as in `x.groupby(months, 0).mean()`.
  [[nodiscard]] GroupBy groupby(const std::vector<std::int64_t>& labels, std::int64_t axis) const;
  /// A window that moves along `axis`, as in `x.rolling(30, 0).mean()`.
  [[nodiscard]] Rolling rolling(std::int64_t window, std::int64_t axis) const;
  [[nodiscard]] Rolling rolling(std::int64_t window, std::int64_t axis, const RollingOptions& options) const;

  /// Runs the task `Block function(const Block&, arguments...)` on each chunk. Each result must have the type and shape
  /// of its input, or those that `options` gives. Otherwise the computation fails.
  // NOLINTBEGIN(performance-unnecessary-value-param): by value, so that arrays and functions decay.
  template <class F, class... As>
  [[nodiscard]] Array map_blocks(const MapOptions& options, F function, As... arguments) const {
    return mapped({*this}, options, detail::arrays::task_of_one_block(function, arguments...));
  }
  template <class F, class... As>
  requires(!std::same_as<F, MapOptions>) [[nodiscard]] Array map_blocks(F function, As... arguments) const {
    return map_blocks(MapOptions{}, function, arguments...);
  }
  /// Like `map_blocks`, but each chunk comes with a margin of its neighbours' elements, which is cut off the result.
  template <class F, class... As>
  [[nodiscard]] Array map_overlap(const OverlapOptions& options, F function, As... arguments) const {
    return overlapped(options, detail::arrays::task_of_one_block(function, arguments...));
  }
  // NOLINTEND(performance-unnecessary-value-param)

  /// Computes the array and fetches it into this process. Throws the first error of a task, or Error if the array
  /// cannot fit in this process's memory.
  [[nodiscard]] Block compute(const Client& client) const;
  /// Starts to compute the array, and returns at once an equal array whose chunks stay on the workers for as long as
  /// any copy of that array exists.
  [[nodiscard]] Array persist(const Client& client) const;
  /// Starts to compute the array, and returns the futures of its chunks in C order.
  [[nodiscard]] std::vector<Future<Block>> to_futures(const Client& client) const;

  /// The workers write the array in parallel, to a file system that they share. These return once the file or store is
  /// complete. They throw Error if weft was built without WEFT_ARRAY_FORMATS.
  void to_npy(const Client& client, const std::string& path) const;
  void to_zarr(const Client& client, const std::string& path, const ToZarrOptions& options = {}) const;
  /// Throws Error if weft was built without WEFT_NETCDF.
  void to_netcdf(const Client& client, const std::string& path, const ToNetcdfOptions& options) const;

 private:
  friend detail::arrays::ArrayAccess;
  template <class F, class... As>
  friend Array map_blocks(const std::vector<Array>&, const MapOptions&, F, As...);

  explicit Array(std::shared_ptr<const detail::arrays::Node> node) : node_{std::move(node)} {}
  [[nodiscard]] Shape all_axes() const;
  [[nodiscard]] static Array mapped(const std::vector<Array>& arrays, const MapOptions& options,
                                    detail::arrays::BlockTask task);
  [[nodiscard]] Array overlapped(const OverlapOptions& options, detail::arrays::BlockTask task) const;

  std::shared_ptr<const detail::arrays::Node> node_;
  std::shared_ptr<const detail::arrays::Metadata> metadata_;  ///< Null if there are no names or attributes.
};

/// Runs the task `Block function(const std::vector<Block>&, arguments...)` on the matching chunks of several arrays,
/// which have the same number of chunks along each axis. The result is like the first, but for `options`.
template <class F, class... As>
[[nodiscard]] Array map_blocks(const std::vector<Array>& arrays, const MapOptions& options, F function,
                               As... arguments) {
  return Array::mapped(
      arrays, options,
      [=](const Client& client, const std::vector<Future<Block>>& blocks, [[maybe_unused]] const BlockInfo& info) {
        return client.submit(function, blocks, detail::arrays::chunk_argument(arguments, info)...);
      });
}

/// Computes several arrays at once. Reductions and `map_blocks` that they share run once.
[[nodiscard]] WEFT_API std::vector<Block> compute(const Client& client, const std::vector<Array>& arrays);

/// Random float64 numbers, uniform on [0, 1). An element depends only on the seed and on its position in C order.
[[nodiscard]] WEFT_API Array random(const Shape& shape, const Shape& chunks, std::uint64_t seed);
/// The int64 numbers from 0 up to but not including `stop`.
[[nodiscard]] WEFT_API Array arange(std::int64_t stop, const Shape& chunks = {});
/// An array in which every element equals `value`, a block of one element.
[[nodiscard]] WEFT_API Array full(const Shape& shape, const Shape& chunks, const Block& value);
template <Element T>
[[nodiscard]] Array full(const Shape& shape, const Shape& chunks, T value) {
  return full(shape, chunks, Block{std::initializer_list<T>{value}, {}});
}
[[nodiscard]] inline Array zeros(const Shape& shape, const Shape& chunks = {}) { return full(shape, chunks, 0.0); }
[[nodiscard]] inline Array ones(const Shape& shape, const Shape& chunks = {}) { return full(shape, chunks, 1.0); }

/// An array of values in this process. They are sent to the workers for each computation, unless you `persist` the
/// array.
[[nodiscard]] WEFT_API Array from_array(Block values, const Shape& chunks = {});
/// An array whose chunks are results of your own tasks, in C order. `chunks` gives their lengths along each axis, as
/// `Array::chunks` does. A result of another type or shape fails the computation that uses it.
[[nodiscard]] WEFT_API Array from_futures(std::vector<Future<Block>> futures, const std::vector<Shape>& chunks,
                                          DType dtype);

/// These read the metadata at once, and leave the elements for the workers to read. They throw Error if weft was built
/// without WEFT_ARRAY_FORMATS.
[[nodiscard]] WEFT_API Array from_npy(const std::string& path, const Shape& chunks = {});
[[nodiscard]] WEFT_API Array from_zarr(const std::string& path, const FromZarrOptions& options = {});

}  // namespace weft::array
