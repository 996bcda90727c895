weft_test(files_disabled weft_e2e_main)
# A program's own definitions take precedence over those in libweft. So a build with the formats can test their
# replacement too, without building the library twice.
if(WEFT_ARRAY_FORMATS)
  target_sources(files_disabled_tests PRIVATE ${PROJECT_SOURCE_DIR}/array/io/disabled.cpp)
endif()
if(WEFT_HAS_NETCDF)
  target_sources(files_disabled_tests PRIVATE ${PROJECT_SOURCE_DIR}/array/io/netcdf/disabled.cpp)
endif()

# Any such include would break a build without the formats. grep's status is 1 if it finds none.
set(title "files_disabled: nothing outside array/io includes the formats or their libraries")
add_test(NAME ${title}
         COMMAND sh -c [[grep -rnE "$0" --exclude-dir=io "$@"; test $? -eq 1]]
                 [[#include ("array/io/|<(blosc|bzlib|hdf5|isa-l/crc|lz4|lzma|netcdf|zlib|zstd)\.h>)]]
                 array cli client common include launch scheduler transfer worker xgboost
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(${title} PROPERTIES LABELS files_disabled TIMEOUT 120)
