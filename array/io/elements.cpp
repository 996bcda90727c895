#include "array/io/elements.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "array/io/file.hpp"

namespace weft::detail::arrays {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr char swapped_order = native_order == '<' ? '>' : '<';

struct Named {
  std::string_view code, name;
};
constexpr std::array<Named, 12> known_types{{{"b1", "bool"},
                                             {"i1", "int8"},
                                             {"i2", "int16"},
                                             {"i4", "int32"},
                                             {"i8", "int64"},
                                             {"u1", "uint8"},
                                             {"u2", "uint16"},
                                             {"u4", "uint32"},
                                             {"u8", "uint64"},
                                             {"f2", "float16"},
                                             {"f4", "float32"},
                                             {"f8", "float64"}}};

const char* advice_for_type(std::string_view type) {
  const auto is = [&](auto... starts) { return (type.starts_with(starts) || ...); };
  if (is("c")) return "complex numbers. Save the real and imaginary parts apart";
  if (is("S", "U", "T", "string", "fixed_length", "null_terminated")) return "text. Save numbers";
  if (is("O")) return "Python objects. Save numbers";
  if (is("V", "struct")) return "records. Save each field apart";
  if (is("f1")) return "floats that are wider than 64 bits. Save them as float64";
  return "which weft does not know. Save booleans, integers or floats";
}

float from_half(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t rest = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00U) == 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | rest);
  if ((bits & 0x7c00U) != 0) return std::bit_cast<float>(sign | (rest + (std::uint32_t{127 - 15} << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(bits & 0x3ffU) * 0x1p-24F));
}

template <class Visitor>
void visit(StoredType type, Visitor&& with) {
  if (type.kind == 'f') return type.width == 4 ? with(float{}) : with(double{});
  const bool is_signed = type.kind == 'i';
  if (type.width == 1) return is_signed ? with(std::int8_t{}) : with(std::uint8_t{});
  if (type.width == 2) return is_signed ? with(std::int16_t{}) : with(std::uint16_t{});
  if (type.width == 4) return is_signed ? with(std::int32_t{}) : with(std::uint32_t{});
  return is_signed ? with(std::int64_t{}) : with(std::uint64_t{});
}

template <class T>
T element_at(const char* bytes, std::size_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

template <class T, class Number>
T cast(Number number) {
  // Casting NaN, or a float out of range, to an integer is undefined.
  if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Number>)
    return static_cast<T>(std::abs(number) < 0x1p63 ? static_cast<std::int64_t>(number) : 0);
  else
    return static_cast<T>(number);
}

// Elements pass through the first-level cache in batches of this many.
constexpr std::size_t batch = 1024;

void decode_integers(const ElementDecoding& decoding, StoredType to, const char* in, std::size_t count, char* out) {
  std::array<std::int64_t, batch> numbers;
  load(decoding.type, in, count, numbers.data());
  if (to.kind == 'b') {
    for (std::size_t i = 0; i < count; ++i) numbers[i] = numbers[i] != 0;
  } else if (decoding.type.kind == 'u' && decoding.type.width == 8) {
    for (std::size_t i = 0; i < count; ++i) {
      if (numbers[i] < 0)
        fail("it holds the uint64 {}, which is too large for int64. Save it as float64.",
             static_cast<std::uint64_t>(numbers[i]));
    }
  }
  store(to, numbers.data(), count, out);
}

/// Decodes to elements of the type `Number`, and calculates in that type.
template <class Number>
void decode_floats(const ElementDecoding& decoding, StoredType, const char* in, std::size_t count, char* out) {
  std::array<Number, batch> storage;
  const std::span numbers{storage.data(), count};
  load(decoding.type, in, count, numbers.data());
  for (const double mark : decoding.missing) {
    const auto missing = static_cast<Number>(mark);
    if (missing != mark) continue;
    for (Number& number : numbers) number = number == missing ? std::numeric_limits<Number>::quiet_NaN() : number;
  }
  // Scale and offset have separate loops, so that the compiler cannot fuse them into one rounding where NumPy has two.
  if (decoding.scale) {
    const auto scale = static_cast<Number>(*decoding.scale);
    for (Number& number : numbers) number *= scale;
  }
  if (decoding.offset) {
    const auto offset = static_cast<Number>(*decoding.offset);
    for (Number& number : numbers) number += offset;
  }
  std::memcpy(out, numbers.data(), numbers.size_bytes());
}

}  // namespace

StoredType stored_type(std::string_view name) {
  std::string_view type = name;
  const bool is_swapped = type.starts_with(swapped_order);
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  if (type == "M8" || type == "m8" || type.starts_with("M8[") || type.starts_with("m8[")) return {'i', 8, is_swapped};
  for (const Named& known : known_types) {
    const auto width = static_cast<std::size_t>(known.code[1] - '0');
    if (type == known.code || type == known.name) return {known.code[0], width, is_swapped && width > 1};
  }
  fail("its elements are {}, {}.", in_quotes(name), advice_for_type(type));
}

StoredType stored_type(DType dtype) { return stored_type(name_of(dtype)); }

std::string numpy_name(StoredType type) {
  return fmt::format("{}{}{}",
                     type.width == 1   ? '|'
                     : type.is_swapped ? swapped_order
                                       : native_order,
                     type.kind, type.width);
}

void swap_bytes(char* elements, std::size_t count, std::size_t width) {
  const auto swap_all = [&](auto swapped) {
    using T = decltype(swapped(0));
    for (std::size_t i = 0; i < count; ++i) {
      const T value = swapped(element_at<T>(elements, i));
      std::memcpy(elements + i * sizeof(T), &value, sizeof(T));
    }
  };
  if (width == 2) swap_all([](std::uint16_t x) { return __builtin_bswap16(x); });
  if (width == 4) swap_all([](std::uint32_t x) { return __builtin_bswap32(x); });
  if (width == 8) swap_all([](std::uint64_t x) { return __builtin_bswap64(x); });
}

template <class Number>
void load(StoredType type, const char* in, std::size_t count, Number* out) {
  if (type.is_swapped) {
    std::array<char, batch * 8> own;
    for (std::size_t done = 0; done < count; done += batch) {
      const std::size_t batch_size = std::min(batch, count - done);
      std::memcpy(own.data(), in + done * type.width, batch_size * type.width);
      swap_bytes(own.data(), batch_size, type.width);
      load({type.kind, type.width}, own.data(), batch_size, out + done);
    }
  } else if (type.kind == 'f' && type.width == 2) {
    for (std::size_t i = 0; i < count; ++i) out[i] = cast<Number>(from_half(element_at<std::uint16_t>(in, i)));
  } else {
    visit(type, [&]<class T>(T) {
      for (std::size_t i = 0; i < count; ++i) out[i] = cast<Number>(element_at<T>(in, i));
    });
  }
}

template <class Number>
void store(StoredType type, const Number* in, std::size_t count, char* out) {
  visit(type, [&]<class T>(T) {
    for (std::size_t i = 0; i < count; ++i) {
      const T value = cast<T>(in[i]);
      std::memcpy(out + i * sizeof(T), &value, sizeof(T));
    }
  });
  if (type.is_swapped) swap_bytes(out, count, type.width);
}

template void load(StoredType, const char*, std::size_t, std::int64_t*);
template void load(StoredType, const char*, std::size_t, double*);
template void store(StoredType, const std::int64_t*, std::size_t, char*);
template void store(StoredType, const double*, std::size_t, char*);

DType ElementDecoding::dtype() const {
  if (type.kind == 'b' || is_boolean) return DType::boolean;
  if (scale || offset) return unpacks_to_float32 ? DType::float32 : DType::float64;
  if (type.kind == 'f') return type.width <= 4 ? DType::float32 : DType::float64;
  if (!missing.empty()) return type.width <= 2 ? DType::float32 : DType::float64;
  return type.width < 4 || (type.kind == 'i' && type.width == 4) ? DType::int32 : DType::int64;
}

void ElementDecoding::apply(const char* in, std::size_t count, char* out) const {
  const StoredType to = stored_type(dtype());
  if (to.kind == type.kind && to.width == type.width && to.kind != 'b' && missing.empty() && !scale && !offset) {
    if (in != out) std::memcpy(out, in, count * to.width);
    if (type.is_swapped) swap_bytes(out, count, to.width);
    return;
  }
  const auto decode = to.kind != 'f' ? decode_integers : to.width == 4 ? decode_floats<float> : decode_floats<double>;
  for (std::size_t done = 0; done < count; done += batch)
    decode(*this, to, in + done * type.width, std::min(batch, count - done), out + done * to.width);
}

}  // namespace weft::detail::arrays
