// Implements Array::to_zarr.

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <random>

#include "array/base/block_bytes.hpp"
#include "array/io/staging.hpp"
#include "array/io/zarr/json.hpp"
#include "array/io/zarr/metadata.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

/// Metadata documents, by file name.
using Documents = std::map<std::string, Json>;

/// Where and how an array will be written, after the options are checked against what is on disk.
struct WritePlan {
  Path target{};
  int format = 3;
  bool makes_group = false;
  std::vector<std::string> dimensions{};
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

  // Axes in a group get unique default names, since xarray cannot open a group that has a nameless axis, or one name
  // for two lengths.
  plan.dimensions = options.dimensions;
  while ((parent.is_group || plan.makes_group) && plan.dimensions.size() < axes)
    plan.dimensions.push_back(fmt::format("{}_dim_{}", plan.target.filename().native(), plan.dimensions.size()));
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

Documents documents_for(const array::Array& array, const Shape& chunk, const WritePlan& plan, bool compress) {
  using Lengths = std::vector<std::int64_t>;
  Json metadata{{"zarr_format", plan.format}, {"shape", Lengths{array.shape()}}};
  if (plan.format == 2) {
    // The fill value is null, because xarray would take any other for the mark of missing elements.
    metadata.update({{"chunks", Lengths{chunk}},
                     {"dtype", numpy_name(stored_type(array.dtype()))},
                     {"compressor", compress ? Json{{"id", "zstd"}, {"level", zstd_level}} : Json{}},
                     {"fill_value", nullptr},
                     {"filters", nullptr},
                     {"order", "C"}});
    Json attributes = Json::object();
    if (plan.dimensions.size() == array.ndim()) attributes["_ARRAY_DIMENSIONS"] = plan.dimensions;
    return {{".zarray", metadata}, {".zattrs", attributes}};
  }
  const auto named = [](const char* name, const Json& settings) {
    return Json{{"name", name}, {"configuration", settings}};
  };
  Json codecs = Json::array({named("bytes", {{"endian", std::endian::native == std::endian::big ? "big" : "little"}})});
  if (compress) codecs.push_back(named("zstd", {{"level", zstd_level}, {"checksum", true}}));
  metadata.update({{"node_type", "array"},
                   {"data_type", name_of(array.dtype())},
                   {"chunk_grid", named("regular", {{"chunk_shape", Lengths{chunk}}})},
                   {"chunk_key_encoding", named("default", {{"separator", "/"}})},
                   {"fill_value", array.dtype() == DType::boolean ? Json(false) : Json(0)},
                   {"codecs", codecs},
                   {"attributes", Json::object()}});
  if (!plan.dimensions.empty()) metadata["dimension_names"] = plan.dimensions;
  return {{"zarr.json", metadata}};
}

/// The groups above the target may hold consolidated copies of the target's metadata, which readers trust. Returns the
/// updated text of each such file.
std::map<Path, std::string> consolidated_metadata(const WritePlan& plan, const Documents& documents) {
  std::map<Path, std::string> files;
  const char* name = plan.format == 3 ? "zarr.json" : ".zmetadata";
  for (Path group = plan.target.parent_path(); group.has_filename() && zarr_node(group).is_group;
       group = group.parent_path()) {
    const std::optional<std::string> text = read_document(group / name);
    if (!text) continue;
    Json document = parse_document(*text, in_quotes((group / name).native()));
    Json& holder = plan.format == 3 ? document["consolidated_metadata"] : document;
    if (!member(holder, "metadata").is_object()) continue;
    const Path inside = plan.target.lexically_relative(group);
    for (const auto& [file, metadata] : documents)
      holder["metadata"][plan.format == 3 ? inside.native() : (inside / file).native()] = metadata;
    files[group / name] = document_text(document);
  }
  return files;
}

void replace_file(const Path& path, std::string_view text) {
  StagingFolder staging{path};
  write_new_file(staging.staged_path(), text);
  staging.commit();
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
    // A worker that was declared lost may still be writing this chunk, so each attempt writes to a temporary file of
    // its own.
    std::random_device random;
    const Path temporary = Path{store}.parent_path() / fmt::format("{:08x}{:08x}", random(), random());
    File file = File::open_for_writing(temporary, O_CREAT | O_EXCL);
    if (compress)
      write_zstd(file, bytes);
    else
      file.write(0, bytes);
    file.sync_and_close();
    // The folders are created one level at a time, which cannot recreate a store that has been removed.
    Path folder = store;
    for (const Path& name : Path{key}.parent_path()) fs::create_directory(folder /= name);
    fs::rename(temporary, Path{store} / key);
  });
}
WEFT_TASK(write_zarr_chunk, "weft.array.to_zarr");

void write_zarr(const Client& client, const array::Array& array, const std::string& path,
                const array::ToZarrOptions& options) {
  const array::Array regular = on_regular_grid(array);
  Shape chunk;
  for (const Shape& axis_lengths : regular.chunks()) chunk.push_back(std::max<std::int64_t>(1, axis_lengths.front()));

  WritePlan plan;
  std::optional<StagingFolder> staging;
  Path store;
  with_path_in_errors("write", path, [&] {
    plan = plan_for(path, options, array.ndim());
    // A new group appears together with its first array.
    const Path whole = plan.makes_group ? plan.target.parent_path() : plan.target;
    fs::create_directories(whole.parent_path());
    store = staging.emplace(whole).staged_path();
    fs::create_directory(store);
  });

  const ChunkKeys keys{plan.format == 3, plan.format == 3 ? '/' : '.'};
  const Path inside = plan.makes_group ? plan.target.filename() : Path{};
  write_chunks(client, regular, [&](const Box& box, const Future<Block>& block) {
    Shape index = box.start;
    for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] /= chunk[axis];
    return client.submit(write_zarr_chunk, block, chunk, options.compress, store.native(),
                         (inside / keys.of(index)).native());
  });

  // The metadata is written last. A store without metadata cannot be opened, so unwritten chunks cannot be mistaken for
  // the fill value.
  with_path_in_errors("write", path, [&] {
    const Documents documents = documents_for(regular, chunk, plan, options.compress);
    fs::create_directory(store / inside);
    for (const auto& [name, document] : documents) write_new_file(store / inside / name, document_text(document));
    if (plan.makes_group) {
      const Json group = plan.format == 3 ? Json{{"zarr_format", 3}, {"node_type", "group"}} : Json{{"zarr_format", 2}};
      write_new_file(store / (plan.format == 3 ? "zarr.json" : ".zgroup"), document_text(group));
    }
    const std::map<Path, std::string> copies = consolidated_metadata(plan, documents);
    // The target is checked again, since hours may have passed since the first check.
    if (plan_for(path, options, array.ndim()).makes_group != plan.makes_group)
      fail("another program made or removed the group meanwhile. Write one variable first, and then the others.");
    staging->commit();
    for (const auto& [file, text] : copies) replace_file(file, text);
  });
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

void Array::to_zarr(const Client& client, const std::string& path, const ToZarrOptions& options) const {
  detail::arrays::write_zarr(client, *this, path, options);
}

}  // namespace weft::array
