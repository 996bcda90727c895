// to_zarr.

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

#include "array/block_bytes.hpp"
#include "array/files/staging.hpp"
#include "array/files/zarr_metadata.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

namespace fs = std::filesystem;

/// Metadata, by the name of its file.
using Documents = std::map<std::string, Json>;

struct Plan {
  Path target{};
  int format = 3;
  bool makes_group = false;
  std::vector<std::string> dimensions{};
};

bool is_vacant(const Path& path) { return !fs::exists(path) || (fs::is_directory(path) && fs::is_empty(path)); }

Plan plan_for(const std::string& path, const array::ToZarrOptions& options, std::size_t axes) {
  const std::string& variable = options.variable;
  if (variable.starts_with('.') || variable == "zarr.json" || variable.find_first_of({"/\0", 2}) != std::string::npos)
    fail("{} cannot name a variable. Use a name without slashes that does not start with a dot.", in_quotes(variable));
  if (!options.dimensions.empty() && options.dimensions.size() != axes)
    fail("it has {} for an array with ndim {}. Name each axis.", counted(options.dimensions.size(), "dimension name"),
         axes);

  Plan plan{fs::weakly_canonical(variable.empty() ? full_path(path) : full_path(path) / variable)};
  const ZarrNode parent = zarr_node(plan.target.parent_path());
  if (parent.format != 0 && !parent.is_group) fail("that would be inside a Zarr array. Choose another path.");
  plan.makes_group = !variable.empty() && !parent.is_group;
  if (plan.makes_group && !is_vacant(plan.target.parent_path()))
    fail("it is there, and is not a Zarr group. Remove it, or choose another path.");

  const ZarrNode old = zarr_node(plan.target);
  if (old.is_group) fail("it is a Zarr group, which weft does not replace. Give a `variable` to write inside it.");
  if (old.format == 0 && !is_vacant(plan.target))
    fail("it is there, and is not a Zarr array. Remove it, or choose another path.");

  plan.format = options.zarr_format.value_or(parent.is_group ? parent.format : 3);
  if (plan.format != 2 && plan.format != 3) fail("zarr_format is {}. Use 2 or 3.", plan.format);
  if (parent.is_group && parent.format != plan.format)
    fail("its group is Zarr {}, and cannot hold Zarr {}. Leave zarr_format out.", parent.format, plan.format);

  // xarray opens no group with a nameless axis, or with one name for two lengths.
  plan.dimensions = options.dimensions;
  while ((parent.is_group || plan.makes_group) && plan.dimensions.size() < axes)
    plan.dimensions.push_back(fmt::format("{}_dim_{}", plan.target.filename().native(), plan.dimensions.size()));
  return plan;
}

// Zarr's chunks are all of one shape, which may reach past the array's end.
array::Array on_regular_grid(const array::Array& array) {
  Shape lengths;
  bool is_regular = true;
  for (const Shape& along : array.chunks()) {
    lengths.push_back(std::max<std::int64_t>(1, *std::max_element(along.begin(), along.end())));
    is_regular &= std::all_of(along.begin(), along.end() - 1, [&](std::int64_t one) { return one == lengths.back(); });
  }
  if (static_cast<std::uint64_t>(count_of(lengths)) * size_of(array.dtype()) > max_zarr_chunk_bytes)
    return array.rechunk({});
  return is_regular ? array : array.rechunk(lengths);
}

Documents documents_for(const array::Array& array, const Shape& chunk, const Plan& plan, bool compress) {
  using Lengths = std::vector<std::int64_t>;
  Json metadata{{"zarr_format", plan.format}, {"shape", Lengths{array.shape()}}};
  if (plan.format == 2) {
    // To xarray, a fill value would mark missing elements.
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

/// The groups above the target may keep copies of its metadata, which readers trust. Returns them brought up to date.
std::map<Path, std::string> consolidated_metadata(const Plan& plan, const Documents& documents) {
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
  Staging staging{path};
  write_new_file(staging.draft(), text);
  staging.commit();
}

void write_zarr_chunk(const Block& block, const Shape& shape, bool compress, const std::string& store,
                      const std::string& key) {
  trying_to("write", Path{store} / key, [&] {
    const std::size_t width = size_of(block.dtype());
    std::string_view bytes{bytes_of(block), block.size() * width};
    Scratch scratch;
    if (block.shape() != shape) {
      const std::span<char> padded = scratch.take(count_of(shape) * width);
      std::memset(padded.data(), 0, padded.size());
      copy_elements(block.shape(), width, bytes.data(), strides_of(block.shape()), padded.data(), strides_of(shape));
      bytes = {padded.data(), padded.size()};
    }
    // A worker that was given up for lost may still be writing this chunk, so each try has a file of its own.
    std::random_device random;
    const Path own = Path{store}.parent_path() / fmt::format("{:08x}{:08x}", random(), random());
    File file = File::to_write(own, O_CREAT | O_EXCL);
    if (compress)
      write_zstd(file, bytes);
    else
      file.write(0, bytes);
    file.finish();
    // One level at a time, which cannot bring back a store that has been abandoned.
    Path folder = store;
    for (const Path& name : Path{key}.parent_path()) fs::create_directory(folder /= name);
    fs::rename(own, Path{store} / key);
  });
}
WEFT_TASK(write_zarr_chunk, "weft.array.to_zarr");

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

using namespace detail::arrays;

void Array::to_zarr(const Client& client, const std::string& path, const ToZarrOptions& options) const {
  const Array regular = on_regular_grid(*this);
  Shape chunk;
  for (const Shape& along : regular.chunks()) chunk.push_back(std::max<std::int64_t>(1, along.front()));

  Plan plan;
  std::optional<Staging> staging;
  Path store;
  trying_to("write", path, [&] {
    plan = plan_for(path, options, ndim());
    // A new group appears together with its first array.
    const Path whole = plan.makes_group ? plan.target.parent_path() : plan.target;
    fs::create_directories(whole.parent_path());
    store = staging.emplace(whole).draft();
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

  // The metadata comes last, since without it chunks that are missing cannot pass for the fill value.
  trying_to("write", path, [&] {
    const Documents documents = documents_for(regular, chunk, plan, options.compress);
    fs::create_directory(store / inside);
    for (const auto& [name, document] : documents) write_new_file(store / inside / name, document_text(document));
    if (plan.makes_group) {
      const Json group = plan.format == 3 ? Json{{"zarr_format", 3}, {"node_type", "group"}} : Json{{"zarr_format", 2}};
      write_new_file(store / (plan.format == 3 ? "zarr.json" : ".zgroup"), document_text(group));
    }
    const std::map<Path, std::string> copies = consolidated_metadata(plan, documents);
    // Hours may have passed since the target was looked at.
    if (plan_for(path, options, ndim()).makes_group != plan.makes_group)
      fail("another program made or removed the group meanwhile. Write one variable first, and then the others.");
    staging->commit();
    for (const auto& [file, text] : copies) replace_file(file, text);
  });
}

}  // namespace weft::array
