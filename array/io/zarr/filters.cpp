// The filters of numcodecs. They round floats exactly as the NumPy code in numcodecs does.

#include <algorithm>
#include <array>

#include "array/io/zarr/codecs.hpp"

namespace weft::detail::arrays {
namespace {

std::size_t elements_in(std::string_view in, std::size_t in_width, std::span<char> out, std::size_t out_width) {
  if (in.size() % in_width != 0 || in.size() / in_width > out.size() / out_width)
    fail("{} bytes are not the elements of a chunk", in.size());
  return in.size() / in_width;
}

/// A decoder that passes each element, in order, through a fresh copy of `change`.
template <class Number, class Change>
Decoder element_filter(StoredType from, StoredType to, Change change) {
  return [=](std::string_view in, std::span<char> out) {
    const std::size_t count = elements_in(in, from.width, out, to.width);
    Change next = change;
    std::array<Number, 1024> numbers;
    for (std::size_t done = 0; done < count; done += numbers.size()) {
      const std::size_t batch_size = std::min(numbers.size(), count - done);
      load(from, in.data() + done * from.width, batch_size, numbers.data());
      for (std::size_t i = 0; i < batch_size; ++i) numbers[i] = next(numbers[i]);
      store(to, numbers.data(), batch_size, out.data() + done * to.width);
    }
    return count * to.width;
  };
}

/// The width is a constant so that the compiler can use vector instructions.
template <std::size_t width>
void unshuffle(const char* __restrict in, std::size_t count, char* __restrict out) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < width; ++byte) out[i * width + byte] = in[byte * count + i];
  }
}

bool is_float32(StoredType type) { return type.kind == 'f' && type.width == 4; }

}  // namespace

Decoder cast_filter(StoredType from, StoredType to) {
  const auto same = [](auto number) { return number; };
  return from.kind == 'f' || to.kind == 'f' ? element_filter<double>(from, to, same)
                                            : element_filter<std::int64_t>(from, to, same);
}

Decoder delta_filter(StoredType from, StoredType to) {
  if (from.kind != 'f' && to.kind != 'f') {
    return element_filter<std::int64_t>(from, to, [sum = std::uint64_t{0}](std::int64_t step) mutable {
      return static_cast<std::int64_t>(sum += static_cast<std::uint64_t>(step));
    });
  }
  // The sums start at -0.0, the only number whose addition leaves every first element unchanged.
  if (is_float32(to) && from.width <= (from.kind == 'f' ? 4 : 2))
    return element_filter<double>(from, to,
                                  [sum = -0.0F](double step) mutable { return sum += static_cast<float>(step); });
  return element_filter<double>(from, to, [sum = -0.0](double step) mutable { return sum += step; });
}

Decoder scale_filter(StoredType from, StoredType to, double scale, double offset) {
  if (is_float32(from)) {
    return element_filter<double>(from, to, [=](double number) {
      return static_cast<float>(number) / static_cast<float>(scale) + static_cast<float>(offset);
    });
  }
  return element_filter<double>(from, to, [=](double number) { return number / scale + offset; });
}

Decoder shuffle_filter(std::size_t width) {
  return [=](std::string_view in, std::span<char> out) {
    const std::size_t count = elements_in(in, width, out, width);
    if (width == 2 || width == 4 || width == 8) {
      (width == 2 ? unshuffle<2> : width == 4 ? unshuffle<4> : unshuffle<8>)(in.data(), count, out.data());
      return in.size();
    }
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t byte = 0; byte < width; ++byte) out[i * width + byte] = in[byte * count + i];
    }
    return in.size();
  };
}

// The first byte says how many bits of the last byte are padding.
Decoder packbits_filter() {
  return [](std::string_view in, std::span<char> out) {
    const std::size_t padding = in.empty() ? 0 : static_cast<unsigned char>(in[0]);
    if (in.size() < 2 || padding > 7 || (in.size() - 1) * 8 - padding > out.size())
      fail("{} bytes are not the elements of a chunk", in.size());
    const std::size_t count = (in.size() - 1) * 8 - padding;
    for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<char>(in[1 + i / 8] >> (7 - i % 8) & 1);
    return count;
  };
}

}  // namespace weft::detail::arrays
