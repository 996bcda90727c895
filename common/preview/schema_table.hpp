#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <weft/detail/schema.hpp>

namespace weft::detail {

/// A Schema whose parts are positions in its table.
struct SchemaNode {
  Schema::Kind kind = Schema::Kind::opaque;
  std::vector<std::uint32_t> parts{};
  std::uint64_t size = 0;
  std::uint64_t divisor = 1;
  std::string name{};
  void (*decode)(Reader&) = nullptr;  ///< Null in a table that came from another process.
};

/// A type, in the first node, and all the types inside it. An empty table knows nothing.
using SchemaTable = std::vector<SchemaNode>;

/// Empty for a null source.
[[nodiscard]] SchemaTable schema_table(SchemaSource source);

/// The table as it travels to the scheduler, which does not have the program.
[[nodiscard]] std::string encode_schema(SchemaSource source);

/// Empty unless the bytes are a table in which each node has the parts that its kind needs.
[[nodiscard]] SchemaTable decode_schema(const std::string& bytes);

}  // namespace weft::detail
