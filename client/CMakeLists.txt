weft_library(client)
target_link_libraries(weft_client PUBLIC weft_transfer PRIVATE ${CMAKE_DL_LIBS})
