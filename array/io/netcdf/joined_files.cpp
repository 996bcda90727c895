#include "array/io/netcdf/joined_files.hpp"

#include <algorithm>
#include <sstream>

#include "array/graph/node.hpp"
#include "array/io/layout.hpp"
#include "array/io/netcdf/variable_reader.hpp"

namespace weft::detail::arrays {
namespace {

constexpr const char* format_name = "netcdf";

/// One file, and its place in the array.
struct Part {
  JoinAxis axis{};
  std::int64_t start = 0;
  StoredVariable variable{};
};

std::string locator_of(const Part& part) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << part.axis.number << ' ' << part.axis.is_new << ' ' << part.start << ' ' << part.variable;
  return out.str();
}

/// Reads boxes of the files that a task's locator lists, and keeps the one that it read last open.
class JoinedSource final : public Source {
 public:
  explicit JoinedSource(const SourceInfo& info) : dtype_{info.dtype} {
    std::istringstream in{info.locator};
    in.imbue(std::locale::classic());
    for (Part part; in >> part.axis.number >> part.axis.is_new >> part.start >> part.variable;) parts_.push_back(part);
  }

  void read(const Box& box, char* out) override {
    Box in_file = box;
    const Part& part = find_part(in_file);
    with_path_in_errors("read", part.variable.path, [&] {
      if (&part != open_part_) file_ = open_variable(part.variable);
      open_part_ = &part;
      const DType own = part.variable.decoding.dtype();
      if (own == dtype_) return file_->read(in_file, out);
      const std::size_t count = element_count(box.shape);
      char* const narrow = narrow_memory_.reserve(count * size_of(own)).data();
      file_->read(in_file, narrow);
      load(stored_type(own), narrow, count, reinterpret_cast<double*>(out));
    });
  }

 private:
  /// Changes the box to the same elements in the part that it returns.
  const Part& find_part(Box& box) const {
    if (!parts_.empty() && box.shape.empty()) return parts_[0];
    if (!parts_.empty()) {
      const JoinAxis axis = parts_[0].axis;
      const auto next = std::ranges::upper_bound(parts_, box.start[axis.number], {}, &Part::start);
      const Part& part = next == parts_.begin() ? *next : next[-1];
      const std::int64_t start = box.start[axis.number] -= part.start;
      if (start >= 0 && start + box.shape[axis.number] <= (axis.is_new ? 1 : part.variable.shape[axis.number])) {
        if (axis.is_new) box.start.erase(box.start.begin());
        if (axis.is_new) box.shape.erase(box.shape.begin());
        return part;
      }
    }
    fail("a task was not told of a file that it must read. This is a fault in weft.");
  }

  DType dtype_;
  std::vector<Part> parts_;
  const Part* open_part_ = nullptr;
  std::unique_ptr<Source> file_;
  ScratchBuffer narrow_memory_;
};

std::unique_ptr<Source> open_joined(const SourceInfo& info) { return std::make_unique<JoinedSource>(info); }
[[maybe_unused]] const bool is_registered = register_format(format_name, open_joined);

/// Chunks of at most `target` positions that follow the ends of the files: short files share a chunk, and a long one is
/// split evenly into multiples of `unit`.
AxisChunks chunks_along_files(const std::vector<std::int64_t>& file_bounds, std::int64_t target, std::int64_t unit) {
  const auto divided = [](std::int64_t a, std::int64_t b) { return (a + b - 1) / b; };
  std::vector<std::int64_t> bounds{0};
  for (std::size_t file = 0; file + 1 < file_bounds.size(); ++file) {
    const std::int64_t start = file_bounds[file], stop = file_bounds[file + 1], length = stop - start;
    if (stop - bounds.back() > target && bounds.back() != start) bounds.push_back(start);
    if (length <= target) continue;
    const std::int64_t step = divided(divided(length, unit), divided(length, target)) * unit;
    while (bounds.back() != stop) bounds.push_back(std::min(stop, bounds.back() + step));
  }
  if (bounds.back() != file_bounds.back()) bounds.push_back(file_bounds.back());
  return AxisChunks{std::move(bounds)};
}

}  // namespace

void fail_to_join(const std::string& path, const std::string& first, const std::string& reason, const char* fix) {
  fail("cannot read {}: it does not go with {}: {}. {}.", in_quotes(path), in_quotes(first), reason, fix);
}

void JoinedFiles::add(StoredVariable variable) {
  const ElementDecoding& decoding = variable.decoding;
  if (variables_.empty()) {
    dtype_ = decoding.dtype();
    return variables_.push_back(std::move(variable));
  }
  const StoredVariable& first = variables_[0];
  if (!axis_.is_new && first.shape.empty())
    fail_to_join(variable.path, first.path, "there is no axis to join them along");
  if (variable.shape.size() != first.shape.size() ||
      with_join_axis(variable.shape, 1) != with_join_axis(first.shape, 1)) {
    fail_to_join(variable.path, first.path,
                 fmt::format("its shape is {}, and not {}{}", format_shape(variable.shape), format_shape(first.shape),
                             axis_.is_new ? "" : fmt::format(", and only axis {} may differ", axis_.number)));
  }
  if (const ElementDecoding& other = first.decoding; decoding.dtype() != other.dtype()) {
    // Each file has its own packing and masks, so a difference that comes from those widens the array.
    const bool is_packed = decoding.scale || decoding.offset || other.scale || other.offset;
    const bool is_stored_alike = decoding.type.kind == other.type.kind && decoding.type.width == other.type.width;
    if ((!is_packed && !is_stored_alike) || decoding.dtype() == DType::boolean || other.dtype() == DType::boolean)
      fail_to_join(variable.path, first.path,
                   fmt::format("its type is {}, and not {}", name_of(decoding.dtype()), name_of(other.dtype())));
    dtype_ = DType::float64;
  }
  variables_.push_back(std::move(variable));
}

Shape JoinedFiles::with_join_axis(Shape shape, std::int64_t length) const {
  if (axis_.is_new) shape.insert(shape.begin(), length);
  shape[axis_.number] = length;
  return shape;
}

// Files may differ in their chunks. The storage chunk covers each compressed one, so that few are decoded twice.
Shape JoinedFiles::storage_chunk() const {
  constexpr double max_elements = 1 << 25;
  const auto merit = [](const StoredVariable& one) { return std::pair{one.is_compressed, element_count(one.shape)}; };
  Shape chunk = std::ranges::max_element(variables_, {}, merit)->storage_chunk;
  for (const StoredVariable& variable : variables_) {
    Shape covering = chunk;
    double elements = 1;
    for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
      covering[axis] = std::max(chunk[axis], variable.storage_chunk[axis]);
      elements *= static_cast<double>(covering[axis]);
    }
    if (variable.is_compressed && elements <= max_elements) chunk = covering;
  }
  return axis_.is_new ? with_join_axis(chunk, 1) : chunk;
}

array::Array JoinedFiles::to_array(const Shape& chunks) const {
  SourceInfo info{format_name,     "",
                  dtype_,          variables_[0].shape,
                  storage_chunk(), std::ranges::any_of(variables_, &StoredVariable::is_compressed)};
  if (variables_.size() == 1 && !axis_.is_new) {
    info.locator = locator_of({axis_, 0, variables_[0]});
  } else {
    SourceParts parts{axis_.number, {0}};
    for (const StoredVariable& variable : variables_) {
      const std::int64_t length = axis_.is_new ? 1 : variable.shape[axis_.number];
      if (length == 0) continue;
      parts.locators.push_back(locator_of({axis_, parts.bounds.back(), variable}));
      parts.bounds.push_back(element_count({parts.bounds.back() + length}));
    }
    info.shape = with_join_axis(info.shape, parts.bounds.back());
    if (!parts.locators.empty()) info.parts = std::make_shared<const SourceParts>(std::move(parts));
  }
  Grid grid = grid_for(info.shape, chunks, dtype_, info.storage_chunk);
  if (const std::size_t axis = axis_.number; info.parts && (chunks.empty() || chunks[axis] == array::automatic))
    grid[axis] = chunks_along_files(info.parts->bounds, grid[axis].longest(), info.storage_chunk[axis]);
  return make_array(std::move(info), dtype_, std::move(grid));
}

}  // namespace weft::detail::arrays
