#include "array/io/zarr/codec_metadata.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cctype>

#include "common/base/units.hpp"

namespace weft::detail::arrays {
namespace {

constexpr std::size_t max_codecs = 16;
constexpr std::int64_t max_chunks_in_shard = 1 << 24;

[[noreturn]] void reject_codec(std::string_view name, std::string_view how = "") {
  fail("it uses the codec {}{}, which weft cannot decode. Write it with zstd, Blosc, gzip or LZ4.", in_quotes(name),
       how);
}

const Json& codecs_in(const Json& object, const char* field) {
  const Json& list = member(object, field);
  if (!(list.is_array() || list.is_null()) || list.size() > max_codecs)
    reject_field(field, list, fmt::format("a list of up to {} codecs", max_codecs));
  return list;
}

/// Builds a CodecPipeline from the codecs in the metadata, which are added in the order of encoding.
struct CodecChain {
  CodecChain(const Shape& shape, StoredType element)
      : layout{shape, axis_order(shape.size(), false), element.width}, type{element} {
    const std::uint64_t size = static_cast<std::uint64_t>(element_count(shape)) * element.width;
    if (size > max_zarr_chunk_bytes) {
      fail("its chunks of {} take {} each, and weft decodes up to {}. Write it in smaller chunks.", format_shape(shape),
           format_bytes(size), format_bytes(max_zarr_chunk_bytes));
    }
    pipeline = CodecPipeline{size};
  }

  /// Adds a codec by its name and configuration in numcodecs.
  void add(const std::string& name, const Json& settings) {
    const std::size_t size = pipeline.max_encoded();
    const std::string location = string_in(member(settings, "location"));
    if (Decoder verifier = checksum_verifier(name, location.empty() ? name != "crc32c" : location == "start")) {
      pipeline.add(name, std::move(verifier), size + 4);
    } else if (Decoder decoder = decompressor(name)) {
      constexpr int raw_lzma = 3;
      if (name == "lzma" && member(settings, "format") == raw_lzma) reject_codec(name, " in its raw format");
      pipeline.add(name, std::move(decoder), size + size / 8 + 4096);
      has_fixed_size = false;
    } else if (name == "shuffle") {
      const double width = number_in(member(settings, "elementsize")).value_or(4);
      if (!(width <= 0x1p30)) reject_field("elementsize", member(settings, "elementsize"), "a size");
      if (width > 1) pipeline.add(name, shuffle_filter(static_cast<std::size_t>(width)), size);
    } else if (name == "packbits") {
      pipeline.add(name, packbits_filter(), (size + 7) / 8 + 1);
    } else if (name == "delta" || name == "fixedscaleoffset" || name == "quantize" || name == "astype") {
      add_element_filter(name, settings);
    } else if (type.kind == 'T' && name == "vlen-utf8") {
      is_text_encoded = true;
    } else if (name != "bitround") {  // BitRound only drops bits when it encodes, so it needs no decoder.
      reject_codec(name);
    }
  }

  void add_element_filter(const std::string& name, const Json& settings) {
    if (std::isupper(type.kind) != 0) reject_codec(name, " on texts");
    const auto type_in = [&](const char* field, StoredType otherwise) {
      return member(settings, field).is_null() ? otherwise : stored_type(string_in(member(settings, field)));
    };
    const StoredType to = type_in(name == "astype" ? "decode_dtype" : "dtype", type);
    const StoredType from = type_in(name == "astype" ? "encode_dtype" : "astype", to);
    const auto is_half = [](StoredType one) { return one.kind == 'f' && one.width == 2; };
    const bool is_cast = name == "astype" || name == "quantize";
    if (is_cast && from == to) return;
    if (is_half(to) || (is_half(from) && !is_cast)) reject_codec(name, " on float16");
    if (to.kind == 'b') reject_codec(name, " on booleans");

    const auto number = [&](const char* field) {
      const std::optional<double> value = number_in(member(settings, field));
      if (!value) reject_field(field, member(settings, field), "a number");
      return *value;
    };
    const std::size_t size = pipeline.max_encoded() / to.width * from.width;
    if (size > 2 * max_zarr_chunk_bytes) reject_codec(name, " to make chunks too large");
    pipeline.add(name,
                 is_cast           ? cast_filter(from, to)
                 : name == "delta" ? delta_filter(from, to)
                                   : scale_filter(from, to, number("scale"), number("offset")),
                 size);
    type = from;
  }

  void transpose(const Json& order) {
    const Shape axes = lengths_in(order, "the order of transpose", 0);
    if (!std::ranges::is_permutation(axes, layout.order))
      reject_field("the order of transpose", order, "each axis once");
    const Shape before = layout.order;
    for (std::size_t place = 0; place < axes.size(); ++place) layout.order[place] = before[axes[place]];
  }

  void serialize(const Json& endian) {
    if (!endian.is_null() && endian != "little" && endian != "big")
      reject_field("endian", endian, R"("little" or "big")");
    if (type.width == 1 || (endian == "big") == (std::endian::native == std::endian::big)) return;
    // If no codec comes before this one, the bytes are not swapped here but later, only for the elements that are used.
    is_swapped = pipeline.empty();
    if (!is_swapped)
      pipeline.add("bytes", cast_filter({'u', type.width, true}, {'u', type.width}), pipeline.max_encoded());
  }

  /// Adds the codec list of Zarr 3: array-to-array codecs, then "bytes", then bytes-to-bytes codecs.
  void add_all(const Json& codecs) {
    bool is_bytes = false, has_delta = false;
    for (const Json& codec : codecs) {
      std::string name = name_in(codec);
      if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
      const Json& settings = member(codec, "configuration");
      has_delta |= name == "delta";
      if (name == "transpose" && !is_bytes) {
        transpose(member(settings, "order"));
      } else if (name == "bytes" && !is_bytes) {
        serialize(member(settings, "endian"));
        is_bytes = true;
      } else if (name == "sharding_indexed") {
        reject_codec(name, " inside or beside another");
      } else {
        add(name, settings);
        is_bytes |= is_text_encoded;
      }
    }
    if (!is_bytes) reject_field("codecs", codecs, "\"bytes\" among them");
    // With a transpose, zarr-python takes the differences in one order and sums them in another.
    if (has_delta && !layout.is_c_order()) reject_codec("delta", " with transpose");
  }

  StorageLayout layout;
  StoredType type;  ///< The element type after the codecs that have been added so far.
  CodecPipeline pipeline;
  bool is_text_encoded = false;  ///< Whether there is the codec that turns texts of any length into bytes.
  bool is_swapped = false;
  bool has_fixed_size = true;
};

ShardIndex read_shard_index(const Json& settings, const Shape& shard, const Shape& chunk) {
  Shape table;
  for (std::size_t axis = 0; axis < std::min(shard.size(), chunk.size()) && shard[axis] % chunk[axis] == 0; ++axis)
    table.push_back(shard[axis] / chunk[axis]);
  if (table.size() != shard.size() || chunk.size() != shard.size())
    fail("its metadata is damaged: chunks of {} do not tile shards of {}.", format_shape(chunk), format_shape(shard));
  if (element_count(table) > max_chunks_in_shard)
    fail("its shards have {} chunks each, and weft reads up to {}.", element_count(table), max_chunks_in_shard);

  const Json& codecs = codecs_in(settings, "index_codecs");
  CodecChain chain{{element_count(table), 2}, {'u', 8}};
  chain.add_all(codecs);
  if (!chain.has_fixed_size || !chain.layout.is_c_order()) reject_field("index_codecs", codecs, "bytes and a checksum");
  const Json& location = member(settings, "index_location");
  if (!location.is_null() && location != "start" && location != "end")
    reject_field("index_location", location, R"("start" or "end")");
  return {std::move(chain.pipeline), {'u', 8, chain.is_swapped}, location == "start"};
}

}  // namespace

void read_codecs_2(const Json& metadata, ZarrArray& array) {
  const Json& order = member(metadata, "order");
  if (order != "C" && order != "F") reject_field("order", order, R"("C" or "F")");
  CodecChain chain{array.file_shape, array.decoding.type};
  chain.layout.order = axis_order(array.shape.size(), order == "F");
  for (const Json& filter : codecs_in(metadata, "filters")) chain.add(string_in(member(filter, "id")), filter);
  if (const Json& compressor = member(metadata, "compressor"); !compressor.is_null())
    chain.add(string_in(member(compressor, "id")), compressor);
  if (chain.type.kind == 'T' && !chain.is_text_encoded)
    reject_field("filters", member(metadata, "filters"), "vlen-utf8");
  array.chunk = std::move(chain.layout);
  array.pipeline = std::move(chain.pipeline);
}

void read_codecs_3(const Json& metadata, ZarrArray& array) {
  const Json* codecs = &codecs_in(metadata, "codecs");
  Shape shape = array.file_shape;
  if (codecs->size() == 1 && member(codecs->front(), "name") == "sharding_indexed") {
    const Json& settings = member(codecs->front(), "configuration");
    shape = lengths_in(member(settings, "chunk_shape"), "the shape of a chunk", 1);
    array.shard_index = read_shard_index(settings, array.file_shape, shape);
    codecs = &codecs_in(settings, "codecs");
  }
  CodecChain chain{shape, array.decoding.type};
  chain.add_all(*codecs);
  array.decoding.type.is_swapped = chain.is_swapped;
  array.chunk = std::move(chain.layout);
  array.pipeline = std::move(chain.pipeline);
}

}  // namespace weft::detail::arrays
