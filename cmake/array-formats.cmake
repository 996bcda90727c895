# The array file formats in array/io/, and the compression libraries that Zarr's codecs need. dependencies.cmake includes
# this file, and reports the variable `missing`.
option(WEFT_ARRAY_FORMATS "Read and write arrays as .npy and Zarr, which needs eight compression libraries" ON)
if(NOT WEFT_ARRAY_FORMATS)
  message(STATUS "Array file formats: none, as WEFT_ARRAY_FORMATS is off.")
  return()
endif()

set(missing_before_formats "${missing}")
weft_need_library(blosc blosc.h libblosc-dev blosc)
weft_need_library(bz2 bzlib.h libbz2-dev bzip2)
weft_need_library(isal isa-l/crc.h libisal-dev isa-l)
weft_need_library(lz4 lz4.h liblz4-dev lz4-c)
weft_need_library(lzma lzma.h liblzma-dev liblzma-devel)
weft_need_library(z zlib.h zlib1g-dev zlib)
weft_need_library(zip zip.h libzip-dev libzip)
weft_need_library(zstd zstd.h libzstd-dev zstd)
if(NOT missing STREQUAL missing_before_formats)
  string(APPEND missing "Only .npy and Zarr files need Blosc, bzip2, ISA-L, LZ4, liblzma, libzip, zlib and zstd. "
                        "To build without those, give -DWEFT_ARRAY_FORMATS=OFF.\n")
endif()
