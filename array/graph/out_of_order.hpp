#pragma once

#include "array/graph/chunk_operation.hpp"

namespace weft::detail::arrays {

/// An operation that reads the parts of one chunk of its input far apart in time, as groups and long windows do. Its
/// tasks read files themselves: a chunk that they shared with other readers would stay in memory in between.
class OutOfOrderOperation : public ChunkOperation {};

}  // namespace weft::detail::arrays
