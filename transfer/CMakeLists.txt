weft_library(transfer)
target_link_libraries(weft_transfer PUBLIC weft_common PRIVATE ${CMAKE_DL_LIBS})

# UCX is loaded at run time, by a worker that has a use for it, so only its headers are needed here.
option(WEFT_UCX "Build the UCX transport if its headers are found" ON)
if(WEFT_UCX)
  find_path(WEFT_UCX_INCLUDE_DIR ucp/api/ucp.h)
  find_library(WEFT_UCX_LIBRARY ucp)
endif()
if(WEFT_UCX AND WEFT_UCX_INCLUDE_DIR AND WEFT_UCX_LIBRARY)
  get_filename_component(ucx_folder ${WEFT_UCX_LIBRARY} DIRECTORY)
  target_include_directories(weft_transfer SYSTEM PRIVATE ${WEFT_UCX_INCLUDE_DIR})
  set_source_files_properties(ucx/library.cpp ucx/engine.cpp PROPERTIES COMPILE_DEFINITIONS
                                                                        WEFT_UCX_FOLDER="${ucx_folder}")
  set_target_properties(weft_transfer PROPERTIES WEFT_HAS_UCX ON)
else()
  message(STATUS "Building without UCX: large values travel between nodes over TCP")
endif()
