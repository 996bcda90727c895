#pragma once

#include <functional>

#include <weft/array/array.hpp>

#include "array/base/source.hpp"

/// The two calls through which the file formats in array/io/ create and consume arrays.
namespace weft::detail::arrays {

/// Makes a lazy array that reads the file. `chunks` is the user's argument. Chunk lengths that weft chooses are
/// multiples of the file's storage chunk.
[[nodiscard]] array::Array array_from_source(SourceInfo info, const Shape& chunks);

/// Submits the array's chunks in any order, and calls `on_submitted` right after each. A task that the callback submits
/// therefore runs before later chunks are made, so chunks do not pile up in memory. An axis of length 0 has one chunk.
void submit_each_chunk(const Client& client, const array::Array& array,
                       const std::function<void(const Box&, const Future<Block>&)>& on_submitted);

}  // namespace weft::detail::arrays
