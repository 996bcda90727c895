#include "array/io/netcdf/module/hdf5_types.hpp"

namespace weft::detail::arrays {
namespace {

/// The name of a type whose bits are laid out as in NumPy, or nothing.
std::optional<std::string> plain_name(hid_t type) {
  const std::size_t width = H5Tget_size(type);
  const std::string order = H5Tget_order(type) == H5T_ORDER_BE ? ">" : "<";
  if (H5Tget_precision(type) != 8 * width || H5Tget_order(type) == H5T_ORDER_VAX) return std::nullopt;
  if (H5Tget_class(type) == H5T_INTEGER)
    return order + (H5Tget_sign(type) == H5T_SGN_NONE ? "u" : "i") + std::to_string(width);
  std::size_t sign = 0, exponent = 0, exponent_bits = 0, mantissa = 0, mantissa_bits = 0;
  check_hdf5(H5Tget_fields(type, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits));
  const std::size_t ieee_exponent_bits = width == 2 ? 5 : width == 4 ? 8 : 11;
  const bool is_ieee = exponent_bits == ieee_exponent_bits && sign == 8 * width - 1 && mantissa == 0 &&
                       exponent == mantissa_bits && H5Tget_ebias(type) == (1U << (exponent_bits - 1)) - 1;
  return is_ieee ? std::optional{order + "f" + std::to_string(width)} : std::nullopt;
}

// h5py stores booleans as an enumeration of these two names.
bool is_boolean(hid_t enumeration) {
  return H5Tget_size(enumeration) == 1 && H5Tget_nmembers(enumeration) == 2 &&
         H5Tget_member_index(enumeration, "FALSE") == 0 && H5Tget_member_index(enumeration, "TRUE") == 1;
}

Texts read_texts(hid_t attribute, hid_t type, std::size_t count) {
  if (check_hdf5(H5Tis_variable_str(type)) == 0) {
    std::string characters(count * H5Tget_size(type), '\0');
    check_hdf5(H5Aread(attribute, type, characters.data()));
    return split_texts(characters, count);
  }
  std::vector<char*> pointers(count);
  check_hdf5(H5Aread(attribute, type, static_cast<void*>(pointers.data())));
  Texts texts;
  for (char* text : pointers) {
    texts.emplace_back(text != nullptr ? text : "");
    H5free_memory(text);
  }
  return texts;
}

std::optional<RawAttribute> read_attribute(hid_t attribute) {
  const Hdf5Id type{H5Aget_type(attribute)}, space{H5Aget_space(attribute)};
  const auto count = static_cast<std::size_t>(check_hdf5(H5Sget_simple_extent_npoints(space)));
  if (count == 0) return std::nullopt;
  const auto numbers = [&]<class T>(T, hid_t in_memory) {
    std::vector<T> values(count);
    check_hdf5(H5Aread(attribute, in_memory, values.data()));
    return values;
  };
  const H5T_class_t kind = H5Tget_class(type);
  const std::size_t width = H5Tget_size(type);
  if (kind == H5T_STRING) return read_texts(attribute, type, count);
  if (kind == H5T_INTEGER || kind == H5T_ENUM) {
    const std::size_t signed_width = H5Tget_sign(type) == H5T_SGN_NONE ? 2 * width : width;
    if (signed_width <= 4) return numbers(std::int32_t{}, H5T_NATIVE_INT32);
    if (signed_width <= 8) return numbers(std::int64_t{}, H5T_NATIVE_INT64);
  } else if (kind != H5T_FLOAT) {
    return std::nullopt;
  }
  if (width <= 4) return numbers(float{}, H5T_NATIVE_FLOAT);
  return numbers(double{}, H5T_NATIVE_DOUBLE);
}

}  // namespace

Hdf5ElementType element_type_of(hid_t dataset) {
  Hdf5Id type{H5Dget_type(dataset)};
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_ENUM) {
    std::string name = is_boolean(type) ? "bool" : plain_name(Hdf5Id{H5Tget_super(type)}).value_or("enumeration");
    return {std::move(name), std::move(type)};
  }
  if (kind != H5T_INTEGER && kind != H5T_FLOAT)
    return {kind == H5T_STRING ? text_type : kind == H5T_COMPOUND ? "struct" : "not numbers", std::move(type)};
  if (H5Tget_size(type) > 8) return {kind == H5T_FLOAT ? "f16" : "i16", std::move(type)};
  if (std::optional<std::string> name = plain_name(type)) return {std::move(*name), std::move(type)};
  Hdf5Id in_memory{kind == H5T_INTEGER ? H5Tget_native_type(type, H5T_DIR_ASCEND)
                                       : H5Tcopy(H5Tget_size(type) <= 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE)};
  return {plain_name(in_memory).value_or("not numbers"), std::move(in_memory), true};
}

RawAttributes attributes_of(hid_t object) {
  Texts names;
  const auto add_name = [](hid_t, const char* name, const H5A_info_t*, void* list) -> herr_t {
    static_cast<Texts*>(list)->emplace_back(name);
    return 0;
  };
  check_hdf5(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add_name, &names));
  RawAttributes attrs;
  for (const std::string& name : names) {
    if (std::optional<RawAttribute> value = read_attribute(Hdf5Id{H5Aopen(object, name.c_str(), H5P_DEFAULT)}))
      attrs.emplace(name, std::move(*value));
  }
  return attrs;
}

}  // namespace weft::detail::arrays
