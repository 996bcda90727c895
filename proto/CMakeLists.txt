set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB definitions CONFIGURE_DEPENDS *.proto)
file(MAKE_DIRECTORY ${generated})
set(outputs)
foreach(definition ${definitions})
  get_filename_component(name ${definition} NAME_WE)
  list(APPEND outputs ${generated}/${name}.pb.cc ${generated}/${name}.pb.h)
endforeach()
add_custom_command(
  OUTPUT ${outputs}
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} ${definitions}
  DEPENDS ${definitions})

add_library(weft_proto STATIC ${outputs})
target_include_directories(weft_proto SYSTEM PUBLIC ${generated})
target_link_libraries(weft_proto PUBLIC protobuf::libprotobuf-lite)
target_compile_options(weft_proto PRIVATE -w)
