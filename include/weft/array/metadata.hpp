#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>

#include <weft/array/block.hpp>

namespace weft::detail::arrays {

struct AttributeAccess;
struct CoordinateAccess;
struct CoordinateData;

}  // namespace weft::detail::arrays

namespace weft::array {

/// The value of an attribute, such as `"K"`, `273.15` or `std::vector{0.0, 1.0}`.
class WEFT_API Attribute {
 public:
  /// `json` is what Zarr allows beyond text and numbers, such as null or an object.
  enum class Kind : std::uint8_t { text, texts, numbers, json };

  Attribute() : Attribute{""} {}
  Attribute(std::string text) : texts_{std::move(text)} {}
  Attribute(const char* text) : Attribute{std::string{text}} {}
  Attribute(std::vector<std::string> texts) : kind_{Kind::texts}, texts_{std::move(texts)} {}
  template <Element T>
  Attribute(T number) : Attribute{Block{std::initializer_list<T>{number}, {}}} {}
  template <Element T>
  Attribute(const std::vector<T>& numbers) : Attribute{Block{numbers, numbers.size()}} {}
  /// Throws Error if the block has more than one axis.
  explicit Attribute(Block numbers);
  /// Any JSON value. Throws Error if `text` is not one.
  [[nodiscard]] static Attribute from_json(const std::string& text);

  [[nodiscard]] Kind kind() const { return kind_; }
  /// These throw Error for an attribute of another kind. One value also serves as a list of one, and the reverse.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::vector<double> numbers() const;
  /// The numbers in their own type, without axes for one number and with one axis for a list.
  [[nodiscard]] Block block() const;
  /// Any attribute as JSON, with `NaN` and `Infinity` spelled as Python does.
  [[nodiscard]] std::string to_json() const;

  /// Numbers are compared by value, whatever their types, and NaN equals NaN.
  bool operator==(const Attribute& other) const;

 private:
  friend detail::arrays::AttributeAccess;

  Kind kind_ = Kind::text;
  std::vector<std::string> texts_;
  Block numbers_;
};

using Attributes = std::map<std::string, Attribute>;

/// A date and a time of day in UTC, in the calendar of the coordinate that it comes from.
struct WEFT_API DateTime {
  std::int64_t year = 1970;
  int month = 1, day = 1, hour = 0, minute = 0, second = 0, nanosecond = 0;

  /// As in "1999-12-31T23:59:59", with a fraction of the second if there is one.
  [[nodiscard]] std::string isoformat() const;
  auto operator<=>(const DateTime&) const = default;  // NOLINT(modernize-use-nullptr): a false report.
};

/// Numbers or texts that label the positions of an array: along one dimension, along several as on a curvilinear grid,
/// or along none. It never changes, copies are cheap, and any thread may use it.
///
///     const Array climatology = x.groupby(x.coord("time").month(), 0).mean();
class WEFT_API Coordinate {
 public:
  /// `dims` names each axis of `values`.
  Coordinate(std::string name, std::vector<std::string> dims, Block values, Attributes attrs = {});
  /// A coordinate along the dimension of the same name.
  template <Element T>
  Coordinate(const std::string& name, const std::vector<T>& values, Attributes attrs = {})
      : Coordinate{name, {name}, Block{values, values.size()}, std::move(attrs)} {}
  /// Texts along one dimension, or one text along none.
  [[nodiscard]] static Coordinate from_texts(std::string name, std::vector<std::string> dims,
                                             std::vector<std::string> texts, Attributes attrs = {});

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] std::vector<std::string> dims() const;
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] Attributes attrs() const;
  [[nodiscard]] bool is_text() const;

  /// These give the values in C order. A large coordinate is read from its file by each call. They throw Error if that
  /// fails, or if the values are of the other kind.
  [[nodiscard]] Block values() const;
  [[nodiscard]] std::vector<double> numbers() const;
  [[nodiscard]] std::vector<std::string> texts() const;

  /// The limits of each cell, as a coordinate with one more dimension at the end.
  [[nodiscard]] std::optional<Coordinate> bounds() const;
  [[nodiscard]] Coordinate with_bounds(const Coordinate& bounds) const;

  /// Whether the attribute `units` reads "UNIT since DATE".
  [[nodiscard]] bool is_time() const;
  /// These decode the values by the attributes `units` and `calendar`, as the CF conventions say. They throw Error if
  /// the values are not times, or if one is missing.
  [[nodiscard]] std::vector<DateTime> times() const;
  [[nodiscard]] std::vector<std::int64_t> year() const;
  [[nodiscard]] std::vector<std::int64_t> month() const;
  [[nodiscard]] std::vector<std::int64_t> day() const;
  [[nodiscard]] std::vector<std::int64_t> hour() const;
  [[nodiscard]] std::vector<std::int64_t> dayofyear() const;
  [[nodiscard]] std::vector<std::int64_t> days_in_month() const;
  /// 0 for December to February, 1 for March to May, 2 for June to August, and 3 for September to November.
  [[nodiscard]] std::vector<std::int64_t> season() const;

 private:
  friend detail::arrays::CoordinateAccess;
  explicit Coordinate(std::shared_ptr<const detail::arrays::CoordinateData> data) : data_{std::move(data)} {}

  std::shared_ptr<const detail::arrays::CoordinateData> data_;
};

}  // namespace weft::array
