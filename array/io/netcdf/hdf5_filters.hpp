#pragma once

#include "array/io/netcdf/library.hpp"
#include "array/io/zarr/codec_pipeline.hpp"

/// Decodes the chunks of HDF5 without the library, so that threads need not take turns.
namespace weft::detail::arrays {

/// Whether `pipeline_for` can decode the dataset's chunks.
[[nodiscard]] bool can_decode_chunks(const Hdf5Layout& layout);

/// `width` is that of an element, and `skipped_filters` is as in RawChunk.
[[nodiscard]] CodecPipeline pipeline_for(const Hdf5Layout& layout, std::size_t width, std::uint32_t skipped_filters);

}  // namespace weft::detail::arrays
