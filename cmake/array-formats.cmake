# Zarr's codecs.
weft_need_library(blosc blosc.h libblosc-dev blosc)
weft_need_library(bz2 bzlib.h libbz2-dev bzip2)
weft_need_library(isal isa-l/crc.h libisal-dev isa-l)
weft_need_library(lz4 lz4.h liblz4-dev lz4-c)
weft_need_library(lzma lzma.h liblzma-dev liblzma-devel)
weft_need_library(z zlib.h zlib1g-dev zlib)
weft_need_library(zstd zstd.h libzstd-dev zstd)
