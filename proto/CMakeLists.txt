set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(definitions ${CMAKE_CURRENT_SOURCE_DIR}/tasks.proto ${CMAKE_CURRENT_SOURCE_DIR}/wire.proto
                ${CMAKE_CURRENT_SOURCE_DIR}/transfer.proto)
set(outputs ${generated}/tasks.pb.cc ${generated}/tasks.pb.h ${generated}/wire.pb.cc ${generated}/wire.pb.h
            ${generated}/transfer.pb.cc ${generated}/transfer.pb.h)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${outputs}
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} ${definitions}
  DEPENDS ${definitions})

add_library(weft_proto STATIC ${outputs})
target_include_directories(weft_proto SYSTEM PUBLIC ${generated})
target_link_libraries(weft_proto PUBLIC protobuf::libprotobuf-lite)
target_compile_options(weft_proto PRIVATE -w)
