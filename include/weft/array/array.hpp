#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>

#include <weft/array/block.hpp>
#include <weft/client.hpp>

namespace weft::detail::arrays {

struct Node;
using BlockTask = std::function<Future<array::Block>(const Client&, const std::vector<Future<array::Block>>&)>;

}  // namespace weft::detail::arrays

namespace weft::array {

/// In a list of chunk lengths, one that weft chooses. -1 is the whole axis, and `{}` lets weft choose them all.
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

struct ReduceOptions {
  bool keepdims = false;  ///< Reduced axes stay, with length 1.
  int ddof = 0;           ///< `var` and `std` divide by the count less this.
};

/// What the task of `map_blocks` returns, where that differs from what it takes.
struct MapOptions {
  std::optional<DType> dtype{};
  /// The lengths of the chunks along each axis, as `Array::chunks` gives them. The number of chunks must stay the same.
  std::optional<std::vector<Shape>> chunks{};
};

struct FromZarrOptions {
  std::optional<Shape> chunks{};  ///< By default those of the store.
  /// For a variable of xarray's, false gives the stored numbers, without masks, `scale_factor` or `add_offset`.
  bool decode_cf = true;
};

struct ToZarrOptions {
  std::optional<int> zarr_format{};  ///< 2 or 3. By default that of the group around it, or else 3.
  bool compress = true;              ///< With zstd.
  /// With a name, the path is a group, as xarray wants it. It is made if need be, and the array goes inside.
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
  /// No elements.
  Array();

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] std::size_t ndim() const { return shape().size(); }
  [[nodiscard]] std::int64_t size() const;
  /// For each axis, the lengths of the chunks along it.
  [[nodiscard]] std::vector<Shape> chunks() const;

  [[nodiscard]] Array astype(DType dtype) const;
  /// `x[2:10, 3, ::-1]` is `x.slice({{2, 10}, 3, {{}, {}, -1}})`. Axes that are not named stay whole.
  [[nodiscard]] Array slice(const std::vector<Slice>& slices) const;
  /// Reverses the axes.
  [[nodiscard]] Array transpose() const;
  [[nodiscard]] Array transpose(const Shape& axes) const;
  [[nodiscard]] Array rechunk(const Shape& chunks) const;

  /// Reductions over the given axes, which may be negative, or without any over all. As in NumPy, `{}` reduces none.
  [[nodiscard]] Array sum(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array mean(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array min(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array max(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array var(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array std(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array any(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array all(const Shape& axes, ReduceOptions options = {}) const;
  [[nodiscard]] Array sum() const { return sum(every_axis()); }
  [[nodiscard]] Array mean() const { return mean(every_axis()); }
  [[nodiscard]] Array min() const { return min(every_axis()); }
  [[nodiscard]] Array max() const { return max(every_axis()); }
  [[nodiscard]] Array var() const { return var(every_axis()); }
  [[nodiscard]] Array std() const { return std(every_axis()); }
  [[nodiscard]] Array any() const { return any(every_axis()); }
  [[nodiscard]] Array all() const { return all(every_axis()); }

  /// Runs the task `Block function(const Block&, arguments...)` on each chunk. A result of another type or shape than
  /// its input's, or than `options` says, fails the computation.
  // NOLINTBEGIN(performance-unnecessary-value-param): by value, so that arrays and functions decay.
  template <class F, class... As>
  [[nodiscard]] Array map_blocks(const MapOptions& options, F function, As... arguments) const {
    return mapped({*this}, options, [=](const Client& client, const std::vector<Future<Block>>& blocks) {
      return client.submit(function, blocks.front(), arguments...);
    });
  }
  template <class F, class... As>
  requires(!std::same_as<F, MapOptions>) [[nodiscard]] Array map_blocks(F function, As... arguments) const {
    return map_blocks(MapOptions{}, function, arguments...);
  }
  // NOLINTEND(performance-unnecessary-value-param)

  /// Computes it and brings it here. Throws the first error of a task, or Error if it cannot fit in this machine.
  [[nodiscard]] Block compute(const Client& client) const;
  /// Starts to compute it, and returns at once an array of chunks that stay on the workers while a copy of it lasts.
  [[nodiscard]] Array persist(const Client& client) const;
  /// Starts to compute it, and returns its chunks in C order.
  [[nodiscard]] std::vector<Future<Block>> to_futures(const Client& client) const;

  /// The workers write it in parallel, to a file system that they share. These return once it is complete.
  void to_npy(const Client& client, const std::string& path) const;
  void to_zarr(const Client& client, const std::string& path, const ToZarrOptions& options = {}) const;

 private:
  friend detail::arrays::Inside;
  template <class F, class... As>
  friend Array map_blocks(const std::vector<Array>&, const MapOptions&, F, As...);

  explicit Array(std::shared_ptr<const detail::arrays::Node> node) : node_{std::move(node)} {}
  [[nodiscard]] Shape every_axis() const;
  [[nodiscard]] static Array mapped(const std::vector<Array>& arrays, const MapOptions& options,
                                    detail::arrays::BlockTask task);

  std::shared_ptr<const detail::arrays::Node> node_;
};

/// Runs the task `Block function(const std::vector<Block>&, arguments...)` on the matching chunks of several arrays,
/// which have the same number of chunks along each axis. The result is like the first, but for `options`.
template <class F, class... As>
[[nodiscard]] Array map_blocks(const std::vector<Array>& arrays, const MapOptions& options, F function,
                               As... arguments) {
  return Array::mapped(arrays, options, [=](const Client& client, const std::vector<Future<Block>>& blocks) {
    return client.submit(function, blocks, arguments...);
  });
}

/// Computes several arrays at once. Reductions and `map_blocks` that they share run once.
[[nodiscard]] WEFT_API std::vector<Block> compute(const Client& client, const std::vector<Array>& arrays);

/// float64, uniform on [0, 1). An element depends only on the seed and on its position in C order.
[[nodiscard]] WEFT_API Array random(const Shape& shape, const Shape& chunks, std::uint64_t seed);
/// int64, from 0 up to but not including `stop`.
[[nodiscard]] WEFT_API Array arange(std::int64_t stop, const Shape& chunks = {});
/// Every element is the only one of `value`.
[[nodiscard]] WEFT_API Array full(const Shape& shape, const Shape& chunks, const Block& value);
template <Element T>
[[nodiscard]] Array full(const Shape& shape, const Shape& chunks, T value) {
  return full(shape, chunks, Block{std::initializer_list<T>{value}, {}});
}
[[nodiscard]] inline Array zeros(const Shape& shape, const Shape& chunks = {}) { return full(shape, chunks, 0.0); }
[[nodiscard]] inline Array ones(const Shape& shape, const Shape& chunks = {}) { return full(shape, chunks, 1.0); }

/// Values of your own. They are sent for each computation, unless you `persist` them.
[[nodiscard]] WEFT_API Array from_array(Block values, const Shape& chunks = {});
/// Results of your own tasks, in C order. `chunks` gives their lengths along each axis, as `Array::chunks` does. One of
/// another type or shape fails the computation that uses it.
[[nodiscard]] WEFT_API Array from_futures(std::vector<Future<Block>> futures, const std::vector<Shape>& chunks,
                                          DType dtype);

/// These read the description here and now, and leave the elements for the workers to read.
[[nodiscard]] WEFT_API Array from_npy(const std::string& path, const Shape& chunks = {});
[[nodiscard]] WEFT_API Array from_zarr(const std::string& path, const FromZarrOptions& options = {});

}  // namespace weft::array
