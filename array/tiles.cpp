#include "array/tiles.hpp"

#include <weft/error.hpp>

#include "array/block_bytes.hpp"
#include "array/states.hpp"

namespace weft::detail::arrays {
namespace {

/// Those of the leaves, and then the result's.
template <class P>
auto& walk_of(P& piece, std::size_t number) {
  return number < piece.leaves.size() ? piece.leaves[number] : piece.result;
}

void find_offsets(const Shape& tile, const Shape& strides, std::vector<std::int64_t>& offsets) {
  offsets.assign(1, 0);
  for (std::size_t axis = tile.size(); axis-- > 0;) {
    const std::size_t inner = offsets.size();
    offsets.resize(inner * tile[axis]);
    for (std::size_t i = inner; i < offsets.size(); ++i) offsets[i] = offsets[i - inner] + strides[axis];
  }
}

bool counts_up(const std::vector<std::int64_t>& offsets) {
  return std::ranges::adjacent_find(offsets, [](std::int64_t a, std::int64_t b) { return b != a + 1; }) ==
         offsets.end();
}

void expect_no_negative_power(const Step& step, const void* exponents, std::size_t count) {
  with_type(step.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      if (std::ranges::min(std::span{static_cast<const T*>(exponents), count}) < 0) throw Error{negative_power};
    }
  });
}

/// A transposed leaf uses one element of each cache line that a row touches. In narrow strips, tiles are squarish, and
/// use the rest of the line too.
std::vector<Piece> in_strips(const Piece& piece) {
  constexpr std::int64_t width = 32;
  const std::size_t last = piece.shape.size() - 1;
  const auto across = std::ranges::find_if(piece.leaves, [&](const Walk& walk) {
    return walk.block != nullptr && std::abs(walk.strides[last]) >= 8 && std::ranges::count(walk.strides, 1) != 0;
  });
  if (across == piece.leaves.end() || piece.shape[last] < 2 * width) return {piece};
  const auto down = static_cast<std::size_t>(std::ranges::find(across->strides, 1) - across->strides.begin());

  const std::int64_t count = piece.shape[last] / width;
  Piece strips = piece, rest = piece;
  // The axes become: the others, the strip, `down`, and the place in the strip.
  const auto reorder = [&](Shape& numbers, std::int64_t for_strip, std::int64_t for_place) {
    numbers[last] = for_strip;
    std::rotate(numbers.begin() + down, numbers.begin() + down + 1, numbers.end());
    numbers.push_back(for_place);
  };
  reorder(strips.shape, count, width);
  rest.shape[last] %= width;
  for (std::size_t i = 0; i <= piece.leaves.size(); ++i) {
    const std::int64_t stride = walk_of(rest, i).strides[last];
    reorder(walk_of(strips, i).strides, stride * width, stride);
    walk_of(rest, i).first += count * width * stride;
  }
  if (rest.shape[last] == 0) return {strips};
  return {strips, rest};
}

}  // namespace

Tiles::Tiles(const Program& program)
    : program_{program},
      registers_(program.registers),
      values_(program.registers),
      patterns_(program.leaves.size() + 1),
      blocks_(program.leaves.size()) {
  for (const Step& step : program.steps) kernels_.push_back(kernel_for(step));
}

template <class Take>
void Tiles::run(const Piece& piece, Take take) {
  // A tile is some rows of one axis, with the whole of those after it.
  std::size_t split = piece.shape.size() - 1;
  std::int64_t inner = 1;
  while (split > 0 && inner * piece.shape[split] <= max_elements) inner *= piece.shape[split--];
  const std::int64_t length = piece.shape[split];
  std::int64_t rows = std::min(length, max_elements / inner);
  if (rows > 16 && rows < length) rows -= rows % 4;  // Whole vectors.
  Shape tile = piece.shape;
  std::fill_n(tile.begin(), split, 1);
  tile[split] = rows;

  for (std::size_t i = 0; i < patterns_.size(); ++i) {
    const Walk& walk = walk_of(piece, i);
    find_offsets(tile, walk.strides, patterns_[i].offsets);
    patterns_[i].is_dense = counts_up(patterns_[i].offsets);
    if (walk.block != nullptr) blocks_[i] = bytes_of(*walk.block);
  }

  Shape outer = piece.shape;
  outer.resize(split + 1);
  outer[split] = 1;
  Shape start = repeated(split + 1, 0);
  unsigned done = 0;
  do {
    for (; start[split] < length; start[split] += rows) {
      if (++done % 1024 == 0) heed_stop();
      const auto count = static_cast<std::size_t>(std::min(rows, length - start[split]) * inner);
      take(evaluate(piece, start, count), count, piece.result.first + dot(start, piece.result.strides));
    }
  } while (advance(start, outer));
}

const void* Tiles::evaluate(const Piece& piece, const Shape& start, std::size_t count) {
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    const Step& step = program_.steps[i];
    void* const out = registers_[step.out].bytes;
    values_[step.out] = out;
    if (step.op == Op::constant) {
      kernels_[i](&step.word, nullptr, nullptr, out, count);
    } else if (step.op < Op::cast) {
      const Walk& walk = piece.leaves[step.word];
      values_[step.out] = read_leaf(step, walk.first + dot(start, walk.strides), count);
    } else {
      if (step.op == Op::power) expect_no_negative_power(step, values_[step.y], count);
      kernels_[i](values_[step.x], values_[step.y], values_[step.z], out, count);
    }
  }
  return values_[program_.steps.back().out];
}

const void* Tiles::read_leaf(const Step& step, std::uint64_t first, std::size_t count) {
  void* const out = registers_[step.out].bytes;
  const Pattern& pattern = patterns_[step.word];
  const std::int64_t* const offsets = pattern.offsets.data();
  if (step.op == Op::random) {
    draw_uniform(program_.leaves[step.word].key, first, offsets, static_cast<double*>(out), count);
    return out;
  }
  if (step.op == Op::index) {
    for (std::size_t i = 0; i < count; ++i) static_cast<std::uint64_t*>(out)[i] = first + offsets[i];
    return out;
  }
  return with_type(step.type, [&]<class T>(T) -> const void* {
    const T* const elements = reinterpret_cast<const T*>(blocks_[step.word]) + first;
    if (pattern.is_dense) return elements;
    for (std::size_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = elements[offsets[i]];
    return out;
  });
}

void Tiles::write(const Piece& whole, char* out) {
  const Pattern& pattern = patterns_.back();
  for (const Piece& piece : in_strips(whole)) {
    run(piece, [&](const void* values, std::size_t count, std::uint64_t first) {
      with_type(program_.steps.back().result, [&]<class T>(T) {
        T* const elements = reinterpret_cast<T*>(out) + first;
        const std::int64_t* const offsets = pattern.offsets.data();
        if (pattern.is_dense)
          std::memcpy(elements, values, count * sizeof(T));
        else
          for (std::size_t i = 0; i < count; ++i) elements[offsets[i]] = static_cast<const T*>(values)[i];
      });
    });
  }
}

void Tiles::fold(const Piece& whole, Fold fold, char* states) {
  const std::size_t width = state_size(fold);
  for (const Piece& piece : in_strips(whole)) {
    // The leaves may have kept apart trailing axes that are one row for the states.
    const Shape& strides = piece.result.strides;
    std::int64_t row = piece.shape.back();
    for (std::size_t axis = strides.size() - 1; axis > 0 && strides[axis - 1] == strides.back() * row; --axis)
      row *= piece.shape[axis - 1];
    run(piece, [&](const void* values, std::size_t count, std::uint64_t first) {
      fold_tile(fold, {values, count, std::min<std::size_t>(row, count), strides.back(),
                       patterns_.back().offsets.data(), states + first * width});
    });
  }
}

}  // namespace weft::detail::arrays
