# libweft links the static libraries of all the folders into one shared library, which exports only the public API.
set(libraries weft_array weft_launch weft_worker weft_client weft_transfer weft_common)
list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
add_library(weft SHARED ${objects})
add_library(weft::weft ALIAS weft)
target_link_libraries(weft PRIVATE weft_array weft_launch PUBLIC Threads::Threads)
target_compile_features(weft PUBLIC cxx_std_20)
target_include_directories(weft INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(weft PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map LINKER:-Bsymbolic-functions
                    INTERFACE LINKER:--build-id)
# Inline code and weft::Options are compiled into programs, so a release that changes them takes a new minor version.
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# weft::cuda adds the CUDA runtime that the user's project finds, so even a build without a toolkit installs it. It
# links the shared runtime, unless the user's target has the CUDA_RUNTIME_LIBRARY "Static".
add_library(weft_cuda INTERFACE)
add_library(weft::cuda ALIAS weft_cuda)
set_target_properties(weft_cuda PROPERTIES EXPORT_NAME cuda)
target_link_libraries(weft_cuda INTERFACE weft
                      $<IF:$<STREQUAL:$<UPPER_CASE:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>,STATIC>,$<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>,$<TARGET_NAME_IF_EXISTS:CUDA::cudart>>)
