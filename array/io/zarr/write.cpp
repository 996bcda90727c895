// Implements Array::to_zarr.

#include <fcntl.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>
#include <map>
#include <random>

#include "array/base/array_access.hpp"
#include "array/base/block_bytes.hpp"
#include "array/io/staging.hpp"
#include "array/io/zarr/documents.hpp"
#include "array/io/zarr/group_layout.hpp"
#include "array/io/zarr/metadata.hpp"
#include "array/io/zarr/texts.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

/// Where and how an array will be written, after the options are checked against what is on disk.
struct WritePlan {
  Path target{};
  int format = 3;
  bool makes_group = false;
  bool is_in_group = false;
};

bool is_missing_or_empty(const Path& path) {
  return !fs::exists(path) || (fs::is_directory(path) && fs::is_empty(path));
}

WritePlan plan_for(const std::string& path, const array::ToZarrOptions& options, std::size_t axes) {
  const std::string& variable = options.variable;
  if (variable.starts_with('.') || variable == "zarr.json" || variable.find_first_of({"/\0", 2}) != std::string::npos)
    fail("{} cannot name a variable. Use a name without slashes that does not start with a dot.", in_quotes(variable));
  if (!options.dimensions.empty() && options.dimensions.size() != axes)
    fail("it has {} for an array with ndim {}. Name each axis.", counted(options.dimensions.size(), "dimension name"),
         axes);

  WritePlan plan{fs::weakly_canonical(variable.empty() ? full_path(path) : full_path(path) / variable)};
  const ZarrNode parent = zarr_node(plan.target.parent_path());
  if (parent.format != 0 && !parent.is_group) fail("that would be inside a Zarr array. Choose another path.");
  plan.makes_group = !variable.empty() && !parent.is_group;
  if (plan.makes_group && !is_missing_or_empty(plan.target.parent_path()))
    fail("it is there, and is not a Zarr group. Remove it, or choose another path.");

  const ZarrNode old = zarr_node(plan.target);
  if (old.is_group) fail("it is a Zarr group, which weft does not replace. Give a `variable` to write inside it.");
  if (old.format == 0 && !is_missing_or_empty(plan.target))
    fail("it is there, and is not a Zarr array. Remove it, or choose another path.");

  plan.format = options.zarr_format.value_or(parent.is_group ? parent.format : 3);
  if (plan.format != 2 && plan.format != 3) fail("zarr_format is {}. Use 2 or 3.", plan.format);
  if (parent.is_group && parent.format != plan.format)
    fail("its group is Zarr {}, and cannot hold Zarr {}. Leave zarr_format out.", parent.format, plan.format);

  plan.is_in_group = parent.is_group || plan.makes_group;
  return plan;
}

// Rechunks the array if Zarr cannot store its chunks. Zarr's chunks all have one shape, and may reach past the end of
// the array.
array::Array on_regular_grid(const array::Array& array) {
  Shape lengths;
  bool is_regular = true;
  for (const Shape& axis_lengths : array.chunks()) {
    lengths.push_back(std::max<std::int64_t>(1, *std::max_element(axis_lengths.begin(), axis_lengths.end())));
    is_regular &= std::all_of(axis_lengths.begin(), axis_lengths.end() - 1,
                              [&](std::int64_t one) { return one == lengths.back(); });
  }
  if (static_cast<std::uint64_t>(element_count(lengths)) * size_of(array.dtype()) > max_zarr_chunk_bytes)
    return array.rechunk({});
  return is_regular ? array : array.rechunk(lengths);
}

void replace_file(const Path& path, std::string_view text) {
  StagingFolder staging{path};
  write_new_file(staging.staged_path(), text);
  staging.commit();
}

void write_chunk_file(std::string_view bytes, bool compress, const Path& store, const std::string& key) {
  // A worker that was declared lost may still be writing this chunk, so each attempt writes to a temporary file of its
  // own.
  std::random_device random;
  const Path temporary = store.parent_path() / fmt::format("{:08x}{:08x}", random(), random());
  File file = File::open_for_writing(temporary, O_CREAT | O_EXCL);
  if (compress)
    write_zstd(file, bytes);
  else
    file.write(0, bytes);
  file.sync_and_close();
  // The folders are created one level at a time, which cannot recreate a store that has been removed.
  Path folder = store;
  for (const Path& name : Path{key}.parent_path()) fs::create_directory(folder /= name);
  fs::rename(temporary, store / key);
}

void write_zarr_chunk(const Block& block, const Shape& shape, bool compress, const std::string& store,
                      const std::string& key) {
  with_path_in_errors("write", Path{store} / key, [&] {
    const std::size_t width = size_of(block.dtype());
    std::string_view bytes{bytes_of(block), block.size() * width};
    ScratchBuffer scratch;
    if (block.shape() != shape) {
      const std::span<char> padded = scratch.reserve(element_count(shape) * width);
      std::memset(padded.data(), 0, padded.size());
      copy_elements(block.shape(), width, bytes.data(), strides_of(block.shape()), padded.data(), strides_of(shape));
      bytes = {padded.data(), padded.size()};
    }
    write_chunk_file(bytes, compress, store, key);
  });
}
WEFT_TASK(write_zarr_chunk, "weft.array.to_zarr");

ChunkKeys keys_for(int format) { return {format == 3, format == 3 ? '/' : '.'}; }

/// Writes a coordinate as an array in the new folder `store`, one chunk at a time, and returns its metadata.
Documents write_coordinate(const Coordinate& coordinate, const Path& store, int format, bool compress) {
  const Shape shape = coordinate.shape();
  Shape chunk = shape, counts = shape;
  std::int64_t room = 1 << 20;
  for (std::size_t axis = shape.size(); axis-- > 0; room /= chunk[axis]) {
    chunk[axis] = std::clamp<std::int64_t>(shape[axis], 1, room);
    counts[axis] = (shape[axis] + chunk[axis] - 1) / chunk[axis];
  }
  fs::create_directories(store);
  Shape index = repeated(shape.size(), 0);
  for (bool has_more = element_count(shape) != 0; has_more; has_more = advance(index, counts)) {
    Box box{index, chunk};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      box.start[axis] *= chunk[axis];
      box.shape[axis] = std::min(chunk[axis], shape[axis] - box.start[axis]);
    }
    const CoordinateValues values = read_box(coordinate, box);
    if (const auto* block = std::get_if<Block>(&values)) {
      write_zarr_chunk(*block, chunk, compress, store, keys_for(format).of(index));
      continue;
    }
    CoordinateValues padded = allocate_values(std::nullopt, chunk);
    place_values(values, {repeated(shape.size(), 0), box.shape}, padded, chunk);
    write_chunk_file(encode_texts(std::get<std::vector<std::string>>(padded)), compress, store,
                     keys_for(format).of(index));
  }
  Documents documents =
      documents_for({shape, chunk, dtype_of(coordinate), coordinate.dims(), coordinate.attrs()}, format, compress);
  write_documents(store, documents);
  return documents;
}

/// One call of to_zarr. All is built in a staging folder, and moved into place at the end.
class ZarrWrite {
 public:
  ZarrWrite(const array::Array& array, const std::string& path, const array::ToZarrOptions& options)
      : array_{on_regular_grid(array)},
        path_{path},
        options_{options},
        plan_{plan_for(path, options, array.ndim())},
        name_{plan_.target.filename()},
        layout_{lay_out()} {
    for (const Shape& lengths : array_.chunks()) chunk_.push_back(std::max<std::int64_t>(1, lengths.front()));
    // A new group appears together with its first array.
    const Path whole = plan_.makes_group ? plan_.target.parent_path() : plan_.target;
    fs::create_directories(whole.parent_path());
    store_ = staging_.emplace(whole).staged_path();
    fs::create_directory(store_);
    stage_coordinates();
    if (const std::string& conflict = layout_.variables.name_conflict; !conflict.empty())
      log::warning("{} should not name a variable of {}: {}. Give it another name.", in_quotes(name_),
                   in_quotes(plan_.target.parent_path().native()), conflict);
  }

  void write_elements(const Client& client) const {
    write_chunks(client, array_, [&](const Box& box, const Future<Block>& block) {
      Shape index = box.start;
      for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] /= chunk_[axis];
      return client.submit(write_zarr_chunk, block, chunk_, options_.compress, store_.native(),
                           (inside() / keys_for(plan_.format).of(index)).native());
    });
  }

  // The metadata is written last. A store without metadata cannot be opened, so unwritten chunks cannot be mistaken for
  // the fill value.
  void finish() {
    // The target is checked again, since hours may have passed since the first check.
    if (plan_for(path_, options_, array_.ndim()).makes_group != plan_.makes_group)
      fail("another program made or removed the group meanwhile. Write one variable first, and then the others.");
    if (GroupLayout now = lay_out(); !has_same_names(now.variables, layout_.variables)) {
      layout_ = std::move(now);
      stage_coordinates();
    }
    fs::create_directory(store_ / inside());
    write_documents(store_ / inside(), documents());
    if (plan_.makes_group) {
      for (const auto& coordinate : coordinates_)
        fs::rename(coordinates_folder() / coordinate.first, store_ / coordinate.first);
      const Json group =
          plan_.format == 3 ? Json{{"zarr_format", 3}, {"node_type", "group"}} : Json{{"zarr_format", 2}};
      write_new_file(store_ / (plan_.format == 3 ? "zarr.json" : ".zgroup"), document_text(group));
      staging_->commit();
    } else {
      commit_beside_others();
    }
    for (const std::string& warning : layout_.warnings) log::warning("{}", warning);
  }

 private:
  [[nodiscard]] Path inside() const { return plan_.makes_group ? name_ : ""; }
  [[nodiscard]] Path coordinates_folder() const { return store_.parent_path() / "coordinates"; }

  [[nodiscard]] GroupLayout lay_out() const {
    const Metadata* metadata = ArrayAccess::metadata(array_).get();
    if (plan_.is_in_group)
      return lay_out_in_group(plan_.target.parent_path(), name_, array_.shape(), metadata, options_.dimensions);
    // An array on its own has no place for coordinates, and needs no names.
    const Metadata own{metadata != nullptr ? metadata->dims : std::vector<std::string>(array_.ndim()), array_.attrs()};
    GroupLayout layout{cf_variables_of(name_, array_.shape(), &own, options_.dimensions)};
    if (array_.dims().empty() && options_.dimensions.empty()) layout.variables.dims.clear();
    return layout;
  }

  static bool has_same_names(const CfVariables& a, const CfVariables& b) {
    return a.dims == b.dims && a.attrs == b.attrs &&
           std::ranges::equal(a.others, b.others, {}, &Coordinate::name, &Coordinate::name);
  }

  [[nodiscard]] Documents documents() const {
    return documents_for({array_.shape(), chunk_, array_.dtype(), layout_.variables.dims, layout_.variables.attrs},
                         plan_.format, options_.compress);
  }

  void stage_coordinates() {
    fs::remove_all(coordinates_folder());
    coordinates_.clear();
    for (const Coordinate& one : layout_.variables.others) {
      if (::access((plan_.target.parent_path() / one.name()).c_str(), W_OK) != 0 && errno == EACCES)
        fail("its coordinate {} would be replaced, but is read-only.", in_quotes(one.name()));
      coordinates_[one.name()] =
          write_coordinate(one, coordinates_folder() / one.name(), plan_.format, options_.compress);
    }
  }

  /// Those that are replaced go into the staging folder.
  void move_coordinates_to(const Path& group) {
    for (const auto& [name, documents] : coordinates_) {
      if (fs::exists(group / name)) staging_->rename(group / name, store_.parent_path() / ("old-" + name));
      staging_->rename(coordinates_folder() / name, group / name);
    }
  }

  // The steps have an order in which no reader meets elements with the wrong metadata or coordinates: what is replaced
  // is withdrawn first, and the variable comes after its coordinates.
  void commit_beside_others() {
    const Path group = plan_.target.parent_path();
    std::map<std::string, Documents> written = coordinates_, withdrawn;
    written[name_] = documents();
    for (const auto& [name, documents] : written) {
      if (!fs::exists(group / name)) continue;
      for (const auto& document : documents) withdrawn[name][document.first] = nullptr;
    }
    const std::map<Path, std::string> after = consolidated_metadata(group, plan_.format, written);
    const std::map<Path, std::string> before = consolidated_metadata(group, plan_.format, {});
    try {
      if (!withdrawn.empty()) {
        for (const auto& [file, text] : consolidated_metadata(group, plan_.format, withdrawn)) replace_file(file, text);
      }
      if (withdrawn.contains(name_) && withdrawn.size() > 1) staging_->set_target_aside();
      move_coordinates_to(group);
      staging_->commit();
    } catch (const std::exception&) {
      staging_->roll_back();
      for (const auto& [file, text] : before) replace_file(file, text);
      throw;
    }
    for (const auto& [file, text] : after) replace_file(file, text);
  }

  array::Array array_;
  const std::string& path_;
  const array::ToZarrOptions& options_;
  WritePlan plan_;
  std::string name_;
  GroupLayout layout_;
  Shape chunk_;
  std::optional<StagingFolder> staging_;
  Path store_;
  std::map<std::string, Documents> coordinates_;  ///< The metadata of those that are staged, by name.
};

void write_zarr(const Client& client, const array::Array& array, const std::string& path,
                const array::ToZarrOptions& options) {
  ZarrWrite write = with_path_in_errors("write", path, [&] { return ZarrWrite{array, path, options}; });
  write.write_elements(client);
  with_path_in_errors("write", path, [&] { write.finish(); });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

void Array::to_zarr(const Client& client, const std::string& path, const ToZarrOptions& options) const {
  detail::arrays::write_zarr(client, *this, path, options);
}

}  // namespace weft::array
