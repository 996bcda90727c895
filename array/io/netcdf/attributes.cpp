#include "array/io/netcdf/attributes.hpp"

#include "array/metadata/python_json.hpp"

namespace weft::detail::arrays {
namespace {

using array::Attribute;

template <class T, class Stored = T>
RawAttribute list_of(const Block& block) {
  const array::Values<T> values = block.values<T>();
  return std::vector<Stored>(values.begin(), values.end());
}

RawAttribute raw_attribute(const Attribute& attribute) {
  if (attribute.kind() == Attribute::Kind::json) return Texts{attribute.to_json()};
  if (attribute.kind() != Attribute::Kind::numbers) return valid_texts(attribute.texts());
  const Block block = attribute.block();
  switch (block.dtype()) {
    case DType::boolean:
      return list_of<bool, std::int32_t>(block);
    case DType::int32:
      return list_of<std::int32_t>(block);
    case DType::int64:
      return list_of<std::int64_t>(block);
    case DType::float32:
      return list_of<float>(block);
    default:
      return list_of<double>(block);
  }
}

}  // namespace

Texts valid_texts(Texts texts) {
  for (std::string& text : texts) text = valid_utf8(text);
  return texts;
}

array::Attributes attributes_from(const RawAttributes& raw) {
  array::Attributes attrs;
  const auto convert = [](const auto& list) { return list.size() == 1 ? Attribute(list[0]) : Attribute(list); };
  for (const auto& [name, value] : raw) attrs.emplace(name, std::visit(convert, value));
  return attrs;
}

RawAttributes raw_attributes(const array::Attributes& attrs) {
  RawAttributes raw;
  for (const auto& [name, attribute] : attrs) raw.emplace(name, raw_attribute(attribute));
  return raw;
}

}  // namespace weft::detail::arrays
