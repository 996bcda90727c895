#include "common/preview/schema_table.hpp"

#include <preview.pb.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail {
namespace {

using Kind = Schema::Kind;

constexpr std::size_t max_name_size = 60;

bool is_well_formed(const SchemaNode& node) {
  switch (node.kind) {
    case Kind::flat:
      return node.parts.size() == 1 && node.size != 0;
    case Kind::duration:
    case Kind::sequence:
    case Kind::array:
    case Kind::optional:
    case Kind::shared_pointer:
      return node.parts.size() == 1;
    case Kind::map:
      return node.parts.size() == 2;
    case Kind::call:
      return node.size <= std::min<std::size_t>(node.parts.size(), 1);
    default:
      return true;
  }
}

}  // namespace

SchemaTable schema_table(SchemaSource source) {
  if (source == nullptr) return {};
  std::vector<SchemaSource> sources{source};
  SchemaTable table;
  while (table.size() < sources.size()) {
    const Schema schema = sources[table.size()]();
    const std::string_view name = schema.name.substr(0, schema.name.find('<', 1));
    SchemaNode& node = table.emplace_back(
        SchemaNode{schema.kind, {}, schema.size, schema.divisor, shortened(name, max_name_size), schema.decode});
    for (const SchemaSource part : schema.parts) {
      const auto position = static_cast<std::uint32_t>(std::ranges::find(sources, part) - sources.begin());
      if (position == sources.size()) sources.push_back(part);
      node.parts.push_back(position);
    }
  }
  return table;
}

std::string encode_schema(SchemaSource source) {
  wire::SchemaTable table;
  for (const SchemaNode& node : schema_table(source)) {
    wire::SchemaNode& out = *table.add_nodes();
    out.set_kind(static_cast<std::uint32_t>(node.kind));
    out.mutable_parts()->Add(node.parts.begin(), node.parts.end());
    out.set_size(node.size);
    out.set_divisor(node.divisor);
    out.set_name(node.name);
  }
  return table.SerializeAsString();
}

SchemaTable decode_schema(const std::string& bytes) {
  wire::SchemaTable in;
  if (!in.ParseFromString(bytes)) return {};
  const auto is_outside = [&](std::uint32_t part) { return part >= static_cast<std::uint32_t>(in.nodes_size()); };
  SchemaTable table;
  for (const wire::SchemaNode& row : in.nodes()) {
    if (row.kind() > static_cast<std::uint32_t>(Kind::call) || std::ranges::any_of(row.parts(), is_outside)) return {};
    table.push_back({static_cast<Kind>(row.kind()),
                     {row.parts().begin(), row.parts().end()},
                     row.size(),
                     row.divisor(),
                     row.name()});
    if (!is_well_formed(table.back())) return {};
  }
  return table;
}

}  // namespace weft::detail
