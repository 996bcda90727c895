#include "array/io/netcdf/joined_metadata.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "array/base/block_bytes.hpp"
#include "array/io/netcdf/joined_files.hpp"
#include "array/metadata/join.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

/// Reading a large coordinate from each of thousands of files would take too long, so a run in its middle stands for
/// it.
bool have_same_sample(const Coordinate& a, const Coordinate& b) {
  const Shape shape = a.shape();
  if (shape != b.shape() || a.dims() != b.dims() || !dtype_of(a) || dtype_of(a) != dtype_of(b)) return false;
  Box box{shape, repeated(shape.size(), 1)};
  for (std::int64_t& start : box.start) start /= 2;
  box.shape.back() = std::min<std::int64_t>(4096, shape.back() - box.start.back());
  const Block first = std::get<Block>(read_box(a, box)), second = std::get<Block>(read_box(b, box));
  return std::memcmp(bytes_of(first), bytes_of(second), first.size() * size_of(first.dtype())) == 0;
}

bool agree(const Coordinate& a, const Coordinate& b) {
  if (element_count(a.shape()) > max_eager_elements) return have_same_sample(a, b);
  if (element_count(a.shape()) != element_count(b.shape())) return false;
  if (same_labels(a, b)) return true;
  // The answer is also no if one of them cannot be read, and then this throws the cause.
  static_cast<void>(read_all(a));
  static_cast<void>(read_all(b));
  return false;
}

/// The attribute, or `neutral`, which has the same effect as its absence.
Attribute value_or(const Attributes& attrs, const std::string& name, const Attribute& neutral) {
  const auto found = attrs.find(name);
  return found == attrs.end() ? neutral : found->second;
}

}  // namespace

JoinedMetadata::JoinedMetadata(std::string path, Metadata first, std::string dimension, bool is_new)
    : first_path_{std::move(path)}, first_{std::move(first)}, dimension_{std::move(dimension)}, is_new_{is_new} {
  for (Coordinate& coordinate : first_.coords) {
    if (is_new_ && coordinate.name() == dimension_ && coordinate.dims().empty())
      coordinate = expanded(coordinate, dimension_);
    if (lies_along(coordinate, dimension_)) parts_[coordinate.name()] = {coordinate};
  }
  check_order(first_path_, first_);
}

void JoinedMetadata::add(const std::string& path, const Metadata& metadata) {
  if (metadata.dims != first_.dims)
    fail_to_join(path, first_path_,
                 fmt::format("its dimensions are ({}), and not ({})", joined(metadata.dims), joined(first_.dims)));
  const std::string units = text_of(metadata.attrs, "units"), first_units = text_of(first_.attrs, "units");
  if (!units.empty() && !first_units.empty() && units != first_units)
    fail_to_join(path, first_path_,
                 fmt::format("its units are {}, and not {}", in_quotes(units), in_quotes(first_units)));
  check_packing(path, metadata.attrs);
  first_.attrs = without_extremes(std::move(first_.attrs));
  std::erase_if(first_.coords, [&](const Coordinate& one) { return !add_coordinate(one, path, metadata); });
  check_order(path, metadata);
}

// Only undecoded numbers still have these attributes, and the first file's would decode another's numbers wrongly.
void JoinedMetadata::check_packing(const std::string& path, const Attributes& attrs) const {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static const std::map<std::string, Attribute> neutral_values{
      {"scale_factor", 1}, {"add_offset", 0}, {"_FillValue", nan}, {"missing_value", nan}, {"_Unsigned", ""}};
  for (const auto& [name, neutral] : neutral_values) {
    if (value_or(attrs, name, neutral) == value_or(first_.attrs, name, neutral)) continue;
    const auto describe = [&key = name](const Attributes& one) {
      return one.contains(key) ? printable(shortened(one.at(key).to_json(), 100)) : "absent";
    };
    fail_to_join(path, first_path_,
                 fmt::format("its {} is {}, and not {}", name, describe(attrs), describe(first_.attrs)),
                 "Give `decode_cf = true`, which decodes each file by its own attributes, or open the two apart");
  }
}

bool JoinedMetadata::add_coordinate(const Coordinate& coordinate, const std::string& path, const Metadata& other) {
  const std::string& name = coordinate.name();
  const Coordinate* found = other.find(name);
  if (found == nullptr) {
    if (coordinate.dims() == std::vector{name})
      fail_to_join(path, first_path_, fmt::format("it has no coordinate {}", in_quotes(name)));
    return false;
  }
  if (!lies_along(coordinate, dimension_)) {
    if (agree(coordinate, *found)) return true;
    // A single value, such as the start of a forecast, may describe only its own file.
    if (coordinate.dims().empty()) return false;
    fail_to_join(path, first_path_, fmt::format("its coordinate {} has other values", in_quotes(name)));
  }
  Coordinate part = is_new_ && found->dims().empty() ? expanded(*found, dimension_) : *found;
  if (const std::optional<std::string> obstacle = obstacle_to_join(coordinate, part, dimension_))
    fail_to_join(path, first_path_, fmt::format("for the coordinate {}, {}", in_quotes(name), *obstacle));
  parts_.at(name).push_back(std::move(part));
  return true;
}

// A pattern that also matches an older copy of a file would count its times twice.
void JoinedMetadata::check_order(const std::string& path, const Metadata& metadata) {
  const Coordinate* time = metadata.find(dimension_);
  if (!checks_order_ || time == nullptr || !time->is_time() || element_count(time->shape()) > max_eager_elements)
    return;
  try {
    const std::vector<array::DateTime> times = time->times();
    if (times.empty()) return;
    if (last_time_ && times.front() <= *last_time_) {
      log::warning("{} starts at {}, but the file before it ends at {}. They are joined in the order given.",
                   in_quotes(path), times.front().isoformat(), last_time_->isoformat());
      checks_order_ = false;
    }
    last_time_ = times.back();
  } catch (const Error&) {
    checks_order_ = false;  // Whoever uses the times will get this error.
  }
}

Metadata JoinedMetadata::finish() && {
  for (Coordinate& coordinate : first_.coords) {
    if (const auto parts = parts_.find(coordinate.name()); parts != parts_.end() && parts->second.size() > 1)
      coordinate = join(parts->second, dimension_);
  }
  if (is_new_) first_.dims.insert(first_.dims.begin(), dimension_);
  return std::move(first_);
}

}  // namespace weft::detail::arrays
