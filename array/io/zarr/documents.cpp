#include "array/io/zarr/documents.hpp"

#include <nlohmann/json.hpp>

#include <bit>

#include "array/io/staging.hpp"
#include "array/io/zarr/attributes.hpp"
#include "array/io/zarr/metadata.hpp"

namespace weft::detail::arrays {
namespace {

using Lengths = std::vector<std::int64_t>;

Documents version_2(const ArrayDescription& array, bool compress) {
  Json fill;  // Null by default, because xarray would take any other value for the mark of missing elements.
  Json attributes = stored_attributes(array.attrs, array.dtype, 2, fill);
  if (array.dims.size() == array.shape.size()) attributes["_ARRAY_DIMENSIONS"] = array.dims;
  const Json metadata{{"zarr_format", 2},
                      {"shape", Lengths{array.shape}},
                      {"chunks", Lengths{array.chunk}},
                      {"dtype", array.dtype ? numpy_name(stored_type(*array.dtype)) : "|O"},
                      {"compressor", compress ? Json{{"id", "zstd"}, {"level", zstd_level}} : Json{}},
                      {"fill_value", fill},
                      {"filters", array.dtype ? Json{} : Json::array({Json{{"id", "vlen-utf8"}}})},
                      {"order", "C"}};
  return {{".zarray", metadata}, {".zattrs", attributes}};
}

Documents version_3(const ArrayDescription& array, bool compress) {
  const auto named = [](const char* name, const Json& settings) {
    return Json{{"name", name}, {"configuration", settings}};
  };
  Json codecs = Json::array(
      {array.dtype ? named("bytes", {{"endian", std::endian::native == std::endian::big ? "big" : "little"}})
                   : named("vlen-utf8", Json::object())});
  if (compress) codecs.push_back(named("zstd", {{"level", zstd_level}, {"checksum", true}}));
  Json fill = !array.dtype ? Json("") : array.dtype == DType::boolean ? Json(false) : Json(0);
  Json metadata{{"zarr_format", 3},
                {"node_type", "array"},
                {"shape", Lengths{array.shape}},
                {"data_type", array.dtype ? name_of(*array.dtype) : "string"},
                {"chunk_grid", named("regular", {{"chunk_shape", Lengths{array.chunk}}})},
                {"chunk_key_encoding", named("default", {{"separator", "/"}})},
                {"fill_value", fill},
                {"codecs", codecs},
                {"attributes", stored_attributes(array.attrs, array.dtype, 3, fill)}};
  if (!array.dims.empty()) metadata["dimension_names"] = array.dims;
  return {{"zarr.json", metadata}};
}

}  // namespace

Documents documents_for(const ArrayDescription& array, int format, bool compress) {
  return format == 2 ? version_2(array, compress) : version_3(array, compress);
}

void write_documents(const Path& folder, const Documents& documents) {
  // Backwards, so that .zarray, which makes the folder an array, comes after .zattrs.
  for (auto next = documents.rbegin(); next != documents.rend(); ++next)
    write_new_file(folder / next->first, document_text(next->second));
}

std::map<Path, std::string> consolidated_metadata(const Path& group, int format,
                                                  const std::map<std::string, Documents>& arrays) {
  std::map<Path, std::string> files;
  const char* name = format == 3 ? "zarr.json" : ".zmetadata";
  for (Path above = group; above.has_filename() && zarr_node(above).is_group; above = above.parent_path()) {
    const std::optional<std::string> text = read_document(Store::folder(above), name);
    if (!text) continue;
    Json document = parse_document(*text, in_quotes((above / name).native()));
    Json& holder = format == 3 ? document["consolidated_metadata"] : document;
    if (!member(holder, "metadata").is_object()) continue;
    for (const auto& [array, documents] : arrays) {
      const Path inside = (group / array).lexically_relative(above);
      for (const auto& [file, metadata] : documents) {
        const std::string key = format == 3 ? inside.native() : (inside / file).native();
        if (metadata.is_null())
          holder["metadata"].erase(key);
        else
          holder["metadata"][key] = metadata;
      }
    }
    files[above / name] = document_text(document);
  }
  return files;
}

}  // namespace weft::detail::arrays
